# Every setting of an idpad workspace. Rates are fractions: 0.02 is 2%.
# A key that is left out takes the value shown in a fresh `idpad init`.

format: 2  # the version of this file's layout

storage:
  # Each is a folder (relative to the workspace) or s3://bucket/prefix. S3 credentials, region and
  # endpoint come from the usual AWS settings, such as AWS_PROFILE and AWS_ENDPOINT_URL.
  source: inbox  # where images arrive; only ever read
  remote: remote  # the DVC remote, which also holds a copy of the private index and the registry
  publish: published  # where the champion's bundle goes

# Packs of images that the remote holds intact are dropped from the workspace, oldest first, to meet these limits.
# Their images are then read from the remote, which has the only copy. null turns a limit off.
disk:
  keep_free_gb: 5  # applies only if the remote is on another disk
  max_packs_gb: null

# Each attack species, and the stage that learns it. A label that is not listed is quarantined.
species:
  print: source
  display: source
  plastic: source
  composite: border
  synthetic: border

intake:
  # Top-level prefixes of the source, and the origin of what lies under them. The rest is production.
  origins:
    attacker: attacker
    attacker-recovered: attacker
    attacker_recovered: attacker
    recovered: attacker
    lab: lab
  # Your own column names and labels, for label files exported from another system.
  columns: {}  # for example {file_name: path, customer_id: subject}
  labels: {}  # for example {ok: bona_fide, photocopy: print}
  one_per_person: false  # true states that each image without a subject shows a different person
  threads: 32  # downloads at once
  unlabelled_days: 30  # how long the reference to an unlabelled capture, and its scores, are kept

validation:
  min_side: 64  # pixels; the only rule on looks that applies to attacks too
  bona_fide:
    min_side: 240
    min_sharpness: 2.0  # variance of the Laplacian, with the long side scaled to 640 pixels
    min_brightness: 8  # mean grey level, 0 to 255
    max_brightness: 250
  hold_share: 0.5  # a batch with more than this share of bad images is held whole...
  hold_min_images: 10  # ...if it has at least this many images

training:
  seed: 0
  weights: null  # a folder of NETWORK.safetensors files to use in place of the Hugging Face hub
  min_subjects: 5  # a network leaves a species with fewer training subjects to the prototypes
  min_type_subjects: 20  # below this many bona fide subjects, a type is provisional and trains no network
  recovered_weight: 4.0  # how much more often an attacker-recovered image is drawn
  max_images: 6000  # the most that a stage trains on, balanced over labels, types and people; fine_tune takes all
  full_every: 10  # after this many nights in a row that kept or warm-started a network, it is trained from the start
  stopping_share: 0.1  # of the training subjects, kept from the networks' training to judge epochs and experiments

segmenter:
  fine_tune: false  # true tunes the starter on the training images that have a quad; the result faces the gate
  steps: 1500
  max_images: 2000

# A network is any name in `timm.list_models()`, or package.module:function for your own. docs/detectors.md has the
# methods, and the fine_tune and paper presets have recipes for fine-tuning.

border:  # finds what was changed on the card
  method: template  # compares the card with its type's artwork, and needs no pretrained weights; or fine_tune
  card: [672, 416]  # the rectified card's width and height; for template, multiples of 16
  forge: true  # also train on forgeries made in memory from bona fide training cards
  batch: 8
  learning_rate: 0.004
  schedule: cosine  # or constant
  weight_decay: 0.05
  epoch_steps: 200
  epochs: 3
  top_share: 0.004  # share of regions, most suspect first, that make the card's score; 1 is their mean
  # Only fine_tune uses the rest.
  network: mobilenetv4_conv_small.e2400_r224_in1k  # sees the card at full resolution
  pretrained: true
  width: 1.0  # channel multiplier, for mobilenetv2 without pretrained weights
  blocks: 3  # how many of the network's blocks or block groups to keep; MobileNetV4 has 5, and V2 has 7
  margin: 0.0  # share of each side that shows what lies around the card
  framing: rectified  # or as the papers do: masked (in perspective, on black) or padded (between black bars)
  crop: 64  # train on squares of this side; null trains on the whole card
  tiles: null  # score only this grid of crops, across and down; null scores all of the card
  overview: 4  # a second network sees the whole card reduced by this factor; null leaves it out
  overview_network: mobilenetv2_100.ra_in1k
  overview_blocks: 5
  augmentation: light  # or aggressive
  patience: 4  # stop after this many epochs without a better validation loss
  validation_images: 256  # at most this many of the stopping subjects' images judge each epoch

source:  # finds what the card was copied onto
  method: linear_probe  # ridge regression on the frozen features of two views; or fine_tune
  card: [800, 504]
  margin: 0.0
  framing: rectified
  network: vit_base_patch14_dinov2.lvd142m  # sees a mosaic of tiles at full resolution
  pretrained: true
  blocks: 8  # the features of this many blocks are used
  tiles: [8, 5]  # across and down; null gives it the whole card
  crop: 28  # a tile's side
  overview: 3.6
  overview_network: vit_small_patch14_dinov2.lvd142m
  overview_blocks: 9
  penalty: 0.25  # of the ridge regression; more gives a smoother head
  int8: true  # quantise the backbones' matrix products; false is slower on a CPU, and embeds on a GPU if there is one
  # Only fine_tune uses the rest, as for the border stage.
  width: 1.0
  top_share: 1.0
  forge: false
  augmentation: light
  batch: 32
  learning_rate: 0.0015
  schedule: cosine
  weight_decay: 0.01
  epoch_steps: 200
  epochs: 10
  patience: 4
  validation_images: 256

prototypes:  # covers new species and new document types from a few images
  method: shared  # uses the source stage's frozen features; fine_tune trains a network of its own, in episodes
  distance: mahalanobis  # discounts what varies among captures of one class; or euclidean, or cosine
  # Only fine_tune uses the rest.
  network: tf_efficientnetv2_b0.in1k
  pretrained: true
  width: 1.0
  blocks: 4  # of 6
  card: [448, 288]
  margin: 0.0
  framing: rectified
  per_type: true  # each episode holds one document type
  support: 8  # images in an episode, half of them bona fide
  query: 12
  learning_rate: 0.0005
  schedule: cosine
  weight_decay: 0.00001
  epoch_steps: 50
  epochs: 8
  patience: 3
  validation_images: 256

evaluation:
  # The held-out subjects are those of the validation and the test split together. They are scored up to these
  # sizes, beyond which the bounds hardly narrow.
  max_subjects: 3000  # of each label, spread over the document types
  max_frames: 3  # of each subject and label

calibration:
  # Thresholds are raised until every species meets this APCER on the held-out subjects, as far as gate.max_bpcer
  # allows. They go higher where the bound on APCER needs that.
  target_apcer: 0.01

gate:
  confidence: 0.95  # of the upper bounds that limits apply to; for APCER, over 365 candidates together
  max_apcer: 0.02  # for each required species
  max_bpcer: 0.05
  max_non_response: 0.05  # bona fide captures that get no response
  max_eer: null
  max_bpcer_at: {}  # limits on BPCER_AP by attack potential, for example {100: 0.05}
  # No model goes live without evidence on these. Any other species becomes required once it has
  # enough held-out subjects for a bound.
  required_species: [print, display, plastic, composite, synthetic]
  significance: 0.05  # of the paired tests that the candidate is worse, over all slices together
  gain_significance: 0.01  # of the paired test that it is better
  max_latency_ms: 1000  # median, from bytes to verdict, on one core
  production:
    days: 7  # unlabelled captures this recent are scored by both models...
    sample: 500  # ...up to this many
    max_rise: 0.05  # in the share rejected or without a response, in any type; also the most unexplained fall
  shortcut:
    max_auc: 0.9  # how well file properties alone may predict a species
    waivers: {}  # species: your reason, which goes into the ledger
  # Five people prove no bound. What `idpad onboard` adds must meet these plain rates, each person left out
  # in turn, and then waits for `idpad approve`.
  onboarding:
    max_apcer: 0.1
    max_bpcer: 0.2

release:
  approval: false  # true makes a candidate that passed the gate wait for `idpad approve`

schedule:
  cron: "0 2 * * *"
  time_zone: UTC
  # A scheduled run always ingests. It trains only for one of these reasons, or because settings changed,
  # the last candidate lacked evidence, a batch was fixed after a refusal, or the champion learnt from images that
  # are gone.
  min_new_images: 200  # since the last candidate
  on_recovered: true  # any new attacker-recovered sample
  on_drift: true
  max_age_days: 30
  # Gets promotions, refusals and failures as JSON. This file is in git, so give an address that holds a
  # secret as the variable IDPAD_WEBHOOK instead.
  webhook: null

verdict_log:  # what `idpad serve --log URL` writes; runs read it for drift and review, and erasure reaches it
  url: null  # a folder or s3://bucket/prefix
  days: 30  # how long a record is kept

compute:
  dask: null  # a Dask scheduler, such as tcp://10.0.0.5:8786, whose workers decode, embed and score
  torchrun: []  # its options, to train each stage on several processes, such as [--standalone, --nproc-per-node=gpu]
