# The method of Lample et al. (2018) on disjoint halves of WMT14, for GPUs.
# docs/results.md estimates its hours on the example cluster.
run:
  defaults: fixed
data:
  balance: true
  max_length: 64
  monolingual: # lines of each half are held out for round-trip validation
    - {language: en, train: {hub: wmt/wmt14, config: fr-en}, shard: 1/2}
    - {language: fr, train: {hub: wmt/wmt14, config: fr-en}, shard: 2/2}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, fr]
      valid: {hub: wmt/wmt14, config: fr-en} # newstest2013
      test: {hub: wmt/wmt14, config: fr-en} # newstest2014
cluster:
  workers: 1 # a batch of 32 is too small to share
tokenizer:
  kind: wordpiece
  vocab_size: 32768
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
  iteration_steps: 200000
  back_translator: frozen
  noisy_back_translation: true
  sample_lexicon: false
train:
  steps: 600000
  batch_size: 32
  learning_rate: 0.0003
  beta1: 0.5
  beta2: 0.999
  weight_decay: 0.0
  warmup_steps: 0
  decay: none
  validate_every: 20000
  validation_lines: 1000
