# Trains for a few minutes on generated English and French texts that share no sentence.
# Its scores show only that training works.
data:
  root: generated:demo
  monolingual:
    - {language: en, train: habits.train.en, shard: 1/2}
    - {language: fr, train: habits.train.fr, shard: 2/2}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, fr]
      valid: [habits.valid.en, habits.valid.fr]
      test: [habits.test.en, habits.test.fr]
tokenizer:
  vocab_size: 1024
method:
  name: unsupervised
  model: autoregressive
  width: 64
  dropout: 0.0
  iteration_steps: 200
train:
  steps: 600
  batch_size: 64
  learning_rate: 0.01
  warmup_steps: 30
