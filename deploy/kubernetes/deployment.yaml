# One worker and one standby. The image needs a tenure built with `--features kubernetes`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      serviceAccountName: tenure
      containers:
        - name: worker
          image: my-worker
          command: [tenure, run, worker, --wait, --ttl=15s, --pulse=2s, --, worker]
          env:
            - name: TENURE_STORE
              value: k8s://
          # A standby counts as ready, or a rollout would stall.
          readinessProbe:
            exec:
              command: [tenure, status, worker, --here, --or-standby]
            timeoutSeconds: 5
