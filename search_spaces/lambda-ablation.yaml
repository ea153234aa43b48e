# The ablations of Lample et al. (2018). As in the paper, each row is a model after one iteration.
job: multi30k-unsupervised-paper
settings:
  method: {lambda_auto: 1, lambda_cd: 1, lambda_adv: 1}
variants:
  full model: {}
  lambda_cd = 0: {method.lambda_cd: 0}
  lambda_auto = 0: {method.lambda_auto: 0}
  lambda_adv = 0: {method.lambda_adv: 0}
  no noise: {method.word_drop: 0, method.word_shuffle: 0}
  random embeddings: {method.embeddings: random}
  random embeddings, lambda_cd = 0: {method.embeddings: random, method.lambda_cd: 0}
seeds: [1, 2]

per_job: # sized for two cores
  multi30k-unsupervised-paper: &narrowed
    note: >-
      The paper's LSTMs, losses and discriminator, narrowed, at a higher learning rate. Its
      embeddings and lexicon came from Wikipedia; these come from the training text.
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
  multi30k-unsupervised-paper-de: *narrowed

published: lambda-ablation
