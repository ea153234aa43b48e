# multi30k-unsupervised-paper, for English and German.
run:
  defaults: fixed
data:
  balance: true
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  monolingual:
    - {language: en, train: train.en.gz, shard: 1/2, valid: val.en.gz}
    - {language: de, train: train.de.gz, shard: 2/2, valid: val.de.gz}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, de]
      valid: [val.en.gz, val.de.gz]
      test: [test_2016_flickr.en.gz, test_2016_flickr.de.gz]
tokenizer:
  kind: wordpiece
  vocab_size: 6144
method:
  name: unsupervised
  model: recurrent
  first_translator: words
  criterion: round_trip
  width: 300
  layers: 3
  dropout: 0.0
  residual: false
  diagonal_bias: false
  word_drop: 0.1
  word_shuffle: 3
  lambda_auto: 1.0
  lambda_cd: 1.0
  lambda_adv: 1.0
  label_smoothing: 0.0
  iteration_steps: 1500
  back_translator: frozen
  noisy_back_translation: true
  sample_lexicon: false
train:
  steps: 3000
  precision: fastest
  batch_size: 32
  learning_rate: 0.0003
  beta1: 0.5
  beta2: 0.999
  weight_decay: 0.0
  warmup_steps: 0
  decay: none
  validate_every: 500
  validation_lines: 300
