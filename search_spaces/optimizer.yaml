# The settings that Nachmani and Dovrat (2021) tuned. gamma decays the rate once an epoch.
job: multi30k-diffusion
axes:
  train.learning_rate: {log_uniform: [0.0003, 0.03]}
  train.batch_size: {choice: [32, 64, 128]}
  train.gamma: {uniform: [0.5, 1]}
  method.layers: {choice: [1, 2, 3]}
search: optuna
samples: 24
asha: {grace_steps: 500, reduction_factor: 3}

per_job: # sized for two cores
  multi30k-diffusion:
    settings:
      data.parallel.2: null
      cluster.workers: 1
      tokenizer.vocab_size: 4096
      method: {noise: mask, width: 64, zero_resource: 0}
      train: {steps: 4000, max_minutes: null, validate_every: 500, validation_lines: 200}
