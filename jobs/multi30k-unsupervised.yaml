# Unsupervised English-French, from disjoint halves of Multi30k.
data:
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  monolingual:
    - {language: en, train: train.en.gz, shard: 1/2, valid: val.en.gz}
    - {language: fr, train: train.fr.gz, shard: 2/2, valid: val.fr.gz}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, fr]
      valid: [val.en.gz, val.fr.gz]
      test: [test_2016_flickr.en.gz, test_2016_flickr.fr.gz]
method:
  name: unsupervised
  model: autoregressive
train:
  max_minutes: 60
