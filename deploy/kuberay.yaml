# A RayJob with its Redis, for KubeRay 1.5.1 or newer. Put in your own image and bucket, and then:
#   kubectl create secret generic ellm --from-literal=ELLM_REDIS_PASSWORD="$(openssl rand -hex 24)"
#   kubectl apply -f deploy/kuberay.yaml
# Whatever else that secret holds, such as AWS_ACCESS_KEY_ID or HF_TOKEN, reaches the pods too.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ellm
spec:
  entrypoint: >-
    python -m ellm pretrain --preset cluster
    --set actors.count=16
    --set cache.url=redis://ellm-redis:6379
    --out s3://YOUR-BUCKET/ellm/run-0
  backoffLimit: 3  # a retry goes on from the last checkpoint
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # the head has the driver alone
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: &image YOUR-REGISTRY/ellm-rl:0.1.0
              envFrom: &secrets
                - secretRef:
                    name: ellm
              env:
                - name: RAY_JOB_STOP_WAIT_TIME_S  # time to write and upload a last checkpoint
                  value: "120"
                - name: RAY_health_check_period_ms  # a dead node shows sooner
                  value: "1000"
                - name: NVIDIA_VISIBLE_DEVICES
                  value: void
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                resources:
                  requests: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
      - groupName: actors
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                env:
                  - name: NVIDIA_VISIBLE_DEVICES  # or the image's `all` would show a node's GPUs
                    value: void
                resources:
                  requests: {cpu: "8", memory: 10Gi}
                  limits: {cpu: "8", memory: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ellm-redis
spec:
  selector:
    app: ellm-redis
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ellm-redis
spec:
  serviceName: ellm-redis
  selector:
    matchLabels:
      app: ellm-redis
  template:
    metadata:
      labels:
        app: ellm-redis
    spec:
      containers:
        - name: redis
          image: redis:7.2
          args: [--appendonly, "yes", --requirepass, $(ELLM_REDIS_PASSWORD)]
          env:
            - name: ELLM_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: ellm, key: ELLM_REDIS_PASSWORD}
          ports:
            - containerPort: 6379
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 250m, memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
