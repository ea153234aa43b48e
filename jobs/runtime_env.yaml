# From the top of the checkout:
#   ray job submit --runtime-env jobs/runtime_env.yaml -- python -m denoisemt train demo
working_dir: . # without what .gitignore lists
excludes: [/docs/, /tests/, /benchmarks/]
env_vars:
  PYTHONPATH: platform
  RAY_JOB_STOP_WAIT_TIME_S: "60" # for `ray job stop` to let MLflow be told, and the run unlocked
pip: jobs/requirements.txt
