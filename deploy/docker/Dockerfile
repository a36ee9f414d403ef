# Put a static tenure beside this file first: `cargo static --release` builds one.
# Use your own image as the base.
ARG BASE=busybox
FROM ${BASE}
COPY tenure worker.sh /usr/local/bin/
ENV TENURE_STORE=/data

# As pid 1, tenure reaps orphans and forwards signals, so no init is needed.
ENTRYPOINT ["tenure", "run", "worker", "--wait", "--"]
CMD ["worker.sh"]

# Healthy while this container holds the role. A standby is unhealthy, and so gets no traffic.
HEALTHCHECK --interval=2s --timeout=2s --retries=2 CMD ["tenure", "status", "worker", "--here"]
