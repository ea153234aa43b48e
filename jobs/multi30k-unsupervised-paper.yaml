# The method of Lample et al. (2018), at the paper's model size, on disjoint halves of Multi30k.
# docs/unsupervised.md lists where it differs from the paper.
run:
  defaults: fixed
data:
  balance: true
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  monolingual:
    - {language: en, train: train.en.gz, shard: 1/2, valid: val.en.gz}
    - {language: fr, train: train.fr.gz, shard: 2/2, valid: val.fr.gz}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, fr]
      valid: [val.en.gz, val.fr.gz]
      test: [test_2016_flickr.en.gz, test_2016_flickr.fr.gz]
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
