run: {root: .}
cluster: {workers: 1, gpu: false}
tokenizer: {vocab_size: 360}
data:
  root: text
  parallel:
    - {languages: [de, en], test: [test.de, test.en]}
  monolingual:
    - {language: de, train: train.de, shard: 1/2}
    - {language: en, train: train.en, shard: 2/2}
method: {name: unsupervised, width: 16, layers: 1, feedforward_ratio: 1}
train: {steps: 300, batch_tokens: 300, precision: float32, share_spelling: false}
