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

published:
  source: Lample et al. (2018)
  data: Multi30k
  same_data: # the two halves of its training text, and the 2016 test set
    - 60c516c5142d4a2fe05587595bfd1a2f # English and French
    - cd6a91bb4ed8d6f784e74240bcfe47ac # English and German
  scores:
    full model:
      bleu: {en-fr: 27.48, fr-en: 28.07, de-en: 23.69, en-de: 19.32}
    lambda_cd = 0:
      bleu: {en-fr: 25.44, fr-en: 27.14, de-en: 20.56, en-de: 14.42}
    lambda_auto = 0:
      bleu: {en-fr: 24.32, fr-en: 20.02, de-en: 19.10, en-de: 14.74}
    lambda_adv = 0:
      bleu: {en-fr: 24.12, fr-en: 22.74, de-en: 19.87, en-de: 15.13}
    no noise:
      bleu: {en-fr: 16.76, fr-en: 16.85, de-en: 16.85, en-de: 14.61}
    random embeddings:
      bleu: {en-fr: 25.29, fr-en: 26.10, de-en: 21.44, en-de: 17.23}
    random embeddings, lambda_cd = 0:
      bleu: {en-fr: 8.78, fr-en: 9.15, de-en: 7.52, en-de: 6.24}
