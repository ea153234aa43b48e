# From the top of the checkout:
#   ray job submit --runtime-env jobs/runtime_env.yaml -- python -m denoisemt train demo
working_dir: . # without what .gitignore lists
excludes: [/docs/, /tests/, /benchmarks/]
env_vars:
  PYTHONPATH: platform
  RAY_JOB_STOP_WAIT_TIME_S: "60" # time for a stopped job to save, and to tell MLflow
pip: jobs/requirements.txt
config:
  setup_timeout_seconds: 3600 # torch with CUDA is several gigabytes, and Ray allows 600
