# One replica migrates the database, and the others wait for it. The image needs a tenure built with
# `--features kubernetes`. Change the key with each new migration.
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
          command: [tenure, run, migration, --wait, --once=schema-42, --ttl=15s, --, migrate]
          env:
            - name: TENURE_STORE
              value: k8s://
      containers:
        - name: api
          image: my-api
