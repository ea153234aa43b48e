# Table II of Nachmani and Dovrat (2021), with mask noise. For theirs: job=multi30k-diffusion-paper
job: multi30k-diffusion
axes:
  tokenizer.vocab_size: [1024, 2048, 4096, 8192]
baseline: vocab_size=4096
seeds: [1, 2]

per_job: # sized for two cores
  multi30k-diffusion:
    settings:
      data.parallel.2: null # the table has no zero-shot rows
      cluster.workers: 1
      method: {noise: mask, width: 64, layers: 2, zero_resource: 0}
      train:
        steps: 2400
        max_minutes: null
        precision: float32 # faster than bfloat16 at this width
        batch_size: 64
        learning_rate: 0.01
        muon_rate: 0.01
        warmup_steps: 50
        validate_every: 800
        validation_lines: 200
  multi30k-diffusion-paper:
    note: >-
      In trials this short, the variational bound alone learns too little, so they add an auxiliary
      cross-entropy, use the Muon optimiser, and decode at temperature 0.
    settings:
      data.parallel.2: null
      cluster.workers: 1
      method: {width: 64, auxiliary_weight: 10}
      train:
        steps: 2400
        max_minutes: null
        batch_size: 32
        optimizer: muon
        learning_rate: 0.01
        warmup_steps: 40
        decay: linear
        validate_every: 800
        validation_lines: 200
      decode.steps: 10
  wmt-small-diffusion:
    note: The trials have the paper's noise, sampler and tokenizer, on the aligned canvas.
    settings:
      cluster: {workers: 1, cpus_per_worker: 1}
      tokenizer: {kind: wordpiece, vocab_size: 4096}
      method: {noise: uniform, time_embedding: decoder}
      train.max_minutes: 20
      decode: {sampler: posterior, steps: 4}

published:
  source: Nachmani and Dovrat (2021), Tables I and II
  data: WMT14
  same_data: [wmt14-diffusion-paper]
  scores: # The paper's references are in lower case and without accents.
    vocab_size=1024:
      uncased_sacrebleu: {de-en: 5.60, en-de: 3.18, fr-en: 7.23, en-fr: 6.73}
    vocab_size=2048:
      uncased_sacrebleu: {de-en: 7.92, en-de: 4.42, fr-en: 9.83, en-fr: 8.99}
    vocab_size=4096:
      bleu: {de-en: 7.17, en-de: 3.54, fr-en: 8.62, en-fr: 7.56, de-fr: 4.17, fr-de: 2.96}
      uncased_sacrebleu: {de-en: 8.13, en-de: 4.54, fr-en: 9.93, en-fr: 9.02, de-fr: 5.06, fr-de: 4.04}
      uncased_ter: {de-en: 93.1, en-de: 102.3, fr-en: 88.4, en-fr: 90.7, de-fr: 94.7, fr-de: 98.1}
      uncased_chrf: {de-en: 34.7, en-de: 33.5, fr-en: 37.8, en-fr: 37.5, de-fr: 31.4, fr-de: 31.4}
    vocab_size=8192:
      uncased_sacrebleu: {de-en: 6.76, en-de: 4.00, fr-en: 8.89, en-fr: 7.75}
