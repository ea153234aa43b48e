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
  our default: {method.lambda_auto: 0, method.lambda_adv: 0}
seeds: [1, 2, 3]

per_job: # sized for two cores
  multi30k-unsupervised: &narrowed
    note: As in the paper, each row is a model after one iteration.
    settings:
      cluster: {workers: 1, cpus_per_worker: 1}
      tokenizer.vocab_size: 4096
      method: {width: 64, layers: 2, discriminator_width: 64, iteration_steps: 300}
      train: {steps: 300, max_minutes: null, batch_size: 32, validation_lines: 150}
      decode.beam: 1
  multi30k-unsupervised-de: *narrowed
