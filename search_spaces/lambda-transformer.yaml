# The ablations of Lample et al. (2018) on our default model, start and criterion.
job: multi30k-unsupervised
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
  our default:
    method: {lambda_auto: 0, lambda_adv: 0, word_drop: 0, word_shuffle: 0}
seeds: [1, 2]

per_job: # sized for two cores
  multi30k-unsupervised: &one-core
    note: >-
      Every row has our recipe and the same time, so one with fewer losses takes more steps.
      The paper's rows are after one iteration.
    settings:
      cluster: {workers: 1, cpus_per_worker: 1}
      method.discriminator_width: 256
      train.max_minutes: 10
  multi30k-unsupervised-de: *one-core

published: lambda-ablation
