# The replicas run the migration tool one after the other, and all but the first find nothing to do.
# The image needs a tenure built with `--features kubernetes`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 3
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      serviceAccountName: tenure
      initContainers:
        - name: migrate
          image: my-api
          command: [tenure, run, migration, --wait, --ttl=15s, --, migrate]
          env:
            - name: TENURE_STORE
              value: k8s://
      containers:
        - name: api
          image: my-api
