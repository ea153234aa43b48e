# Unsupervised English-German, from disjoint halves of Multi30k.
data:
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  monolingual:
    - {language: en, train: train.en.gz, shard: 1/2, valid: val.en.gz}
    - {language: de, train: train.de.gz, shard: 2/2, valid: val.de.gz}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, de]
      valid: [val.en.gz, val.de.gz]
      test: [test_2016_flickr.en.gz, test_2016_flickr.de.gz]
method:
  name: unsupervised
  model: autoregressive
train:
  max_minutes: 60
