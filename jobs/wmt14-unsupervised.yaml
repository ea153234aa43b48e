# Our unsupervised recipe on disjoint halves of WMT14, for GPUs. It is not tuned at this size.
# The settings that it leaves open are chosen as for any job.
data:
  max_length: 64
  monolingual: # lines of each half are held out for round-trip validation
    - {language: en, train: {hub: wmt/wmt14, config: fr-en}, shard: 1/2}
    - {language: fr, train: {hub: wmt/wmt14, config: fr-en}, shard: 2/2}
  parallel: # only scored: not used to train or to choose the model
    - languages: [en, fr]
      valid: {hub: wmt/wmt14, config: fr-en} # newstest2013
      test: {hub: wmt/wmt14, config: fr-en} # newstest2014
cluster:
  workers: 4
method:
  name: unsupervised
  model: autoregressive
train:
  steps: 150000
