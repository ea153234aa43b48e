# A sweep of a few minutes on a generated corpus. It only shows that sweeps work.
name: demo-sweep
job: demo
axes:
  train.learning_rate: [0.002, 0.012]
seeds: [1, 2]

per_job:
  demo:
    settings:
      data.parallel.2: null
      cluster.workers: 1
      method.layers: 1
      train:
        steps: 200
        batch_size: 32
        warmup_steps: 20
        validate_every: 100
        validation_lines: 50
      decode.steps: 4
