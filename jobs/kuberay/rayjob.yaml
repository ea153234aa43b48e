# One run on KubeRay 1.5.1 or later: `kubectl apply -f jobs/kuberay/rayjob.yaml`.
# Replace the bucket and the tracking server, and upload the code first. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: denoisemt
spec:
  entrypoint: >-
    python -m denoisemt train wmt14-diffusion run.root=s3://my-bucket/runs
    cluster.gpu=true cluster.max_restarts=50
  runtimeEnvYAML: |
    working_dir: s3://my-bucket/denoisemt.zip
    pip: # as in jobs/requirements.txt
      - anyascii==0.3.3
      - babel==2.19.0
      - datasets==5.2.0
      - filelock==4.7.0
      - fsspec==2026.9.0
      - Jinja2==3.1.6
      - lxml==6.2.1
      - matplotlib==3.11.2
      - mlflow==3.18.2
      - numpy==2.4.6
      - optuna==5.1.0
      - pandas==3.1.2
      - psutil==7.2.2
      - pyarrow==26.0.1
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - ray[default,train,tune]==2.61.0
      - requests==2.34.2
      - rich==15.0.0
      - sacrebleu[ja,ko]==2.6.0
      - safetensors==0.8.0
      - tabulate==0.10.0
      - tokenizers==0.23.3
      - torch==2.13.0
      - typer==0.29.5
      - xxhash==4.1.0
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
      idleTimeoutSeconds: 300 # keep the workers' pod while a run restarts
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
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            nodeSelector: {nvidia.com/gpu.product: NVIDIA-L40S} # the job needs up to 37 GB a GPU
            terminationGracePeriodSeconds: 60
            containers:
              - name: worker
                lifecycle: # Before an eviction, tell Ray, and give the workers time to save.
                  preStop:
                    exec:
                      command:
                        - bash
                        - -c
                        - ray drain-node --reason DRAIN_NODE_REASON_PREEMPTION --reason-message eviction; sleep 45
                image: rayproject/ray:2.61.0-py311-gpu
                envFrom: [{secretRef: {name: storage-credentials}}]
                resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "4"}}
