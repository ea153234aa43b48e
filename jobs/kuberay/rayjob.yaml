# One run on KubeRay 1.5.1 or later: `kubectl apply -f jobs/kuberay/rayjob.yaml`.
# Replace the bucket and the tracking server, and upload the code first. See docs/deployment.md.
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
    config: {setup_timeout_seconds: 3600} # torch with CUDA is several gigabytes
    env_vars:
      PYTHONPATH: platform
      RAY_JOB_STOP_WAIT_TIME_S: "60"
      MLFLOW_TRACKING_URI: http://mlflow:5000
  backoffLimit: 3 # if the head is lost, a new cluster resumes the run
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token} # KubeRay makes a secret, and gives it to every Ray container
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300 # keep the other workers' pods while a run restarts
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: rayproject/ray:2.61.0-py311-gpu
              env: [{name: RAY_JOB_START_TIMEOUT_SECONDS, value: "3600"}] # includes the install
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
