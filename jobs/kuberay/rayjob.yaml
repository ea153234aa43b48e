# One run on KubeRay: `kubectl apply -f jobs/kuberay/rayjob.yaml`. See docs/clusters.md.
# Replace the bucket and the tracking server, and upload the code first.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: denoisemt
spec:
  entrypoint: >-
    python -m denoisemt train wmt14-diffusion run.root=s3://my-bucket/runs
    cluster.workers=4 cluster.gpu=true cluster.max_restarts=50
  runtimeEnvYAML: |
    working_dir: s3://my-bucket/denoisemt.zip
    pip: ["-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/jobs/requirements.txt"]
    env_vars:
      PYTHONPATH: platform
      RAY_JOB_STOP_WAIT_TIME_S: "60"
      MLFLOW_TRACKING_URI: http://mlflow:5000
  backoffLimit: 3 # if the head is lost, a new cluster resumes the run
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: rayproject/ray:2.61.0-py311-gpu
              envFrom: [{secretRef: {name: storage-credentials}}]
              resources: {limits: {cpu: "4", memory: 16Gi}}
    workerGroupSpecs:
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: rayproject/ray:2.61.0-py311-gpu
                envFrom: [{secretRef: {name: storage-credentials}}]
                resources: {limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}}
