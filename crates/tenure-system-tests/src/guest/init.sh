#!/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs each script that arrives on the second serial port.

/busybox mkdir -p /tools /proc /sys /dev /usr /kernel /run /tmp /var /etc
/busybox --install -s /tools
export PATH=/tools:/usr/sbin:/usr/bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t cgroup2 none /sys/fs/cgroup
while read -r module; do insmod "/$module"; done < /modules

# The host lends its programs, and the kernel's package has the other modules.
for lent in usr kernel; do mount -t 9p -o ro,cache=loose,msize=262144 $lent /$lent; done
ln -s /usr/bin /usr/sbin /usr/lib /usr/lib64 /
ln -s /run /var/
ln -s /tenure /tools/
printf '#!/tools/sh\nexec /usr/sbin/modprobe --dirname /kernel "$@"\n' > /load-module
chmod +x /load-module
echo /load-module > /proc/sys/kernel/modprobe

exec < /dev/ttyS1 > /dev/ttyS1 2>&1
stty raw -echo
echo "@exit 0"
while IFS= read -r line; do
    if [ "$line" = @run ]; then
        sh /script < /dev/null
        printf '\n@exit %s\n' $?
        rm /script
    else
        printf '%s\n' "$line" >> /script
    fi
done
