# Search for the three weights of the unsupervised loss, without parallel text.
job: multi30k-unsupervised-paper
settings:
  method.criterion: fluent_round_trip # the paper's is round_trip
axes:
  method.lambda_auto: {log_uniform: [0.1, 10]}
  method.lambda_cd: {log_uniform: [0.1, 10]}
  method.lambda_adv: {log_uniform: [0.01, 10]}
search: optuna
samples: 24
asha: {grace_steps: 500, reduction_factor: 2}

per_job: # sized for two cores
  multi30k-unsupervised-paper:
    settings:
      cluster.workers: 1
      tokenizer.vocab_size: 4096
      method: {width: 64, discriminator_width: 128, iteration_steps: 1500}
      train:
        steps: 1500
        precision: float32 # faster than bfloat16 at this width
        learning_rate: 0.006
        beta2: 0.98
        warmup_steps: 20
        decay: linear
        validate_every: 500
        validation_lines: 150
