# What `idpad init --preset NAME` changes in params.yaml.
default: {}

# Minutes on two cores, with limits wide enough for a few dozen held-out subjects. Not for production.
small:
  training: {min_type_subjects: 5}
  border: {card: [448, 288], top_share: 0.008, epochs: 2, epoch_steps: 150}
  source: &fast {network: vit_small_patch14_dinov2.lvd142m, tiles: [6, 4], overview: null}
  calibration: {target_apcer: 0.05}
  gate: {max_apcer: 0.25, max_bpcer: 0.3, max_non_response: 0.2, required_species: []}

# Scores about three times as fast as the default, with more errors on real screens: DINOv2-small on fewer tiles.
fast:
  source: *fast

# For a GPU: more of each network, on more of the card, in float32. Its accuracy has not been measured.
large:
  training: {max_images: 15000}
  border: {batch: 16, epochs: 12}
  source: {blocks: 10, tiles: [12, 8], overview: 2.4, overview_blocks: 12, int8: false}

# Pretrained MobileNets, fine-tuned on crops and on the reduced card. This was the default of 0.1.0.
fine_tune:
  border: {method: fine_tune, batch: 32, learning_rate: 0.0015, weight_decay: 0.01, epochs: 10, top_share: 0.008}
  source:
    method: fine_tune
    network: mobilenetv4_conv_small.e2400_r224_in1k
    blocks: 3
    card: [672, 416]
    margin: 0.03
    crop: 64
    tiles: [5, 3]
    overview: 3
    overview_network: mobilenetv2_100.ra_in1k
    overview_blocks: 5
  prototypes: {method: fine_tune}

# Section IV of the two-stage paper and section 6.1 of the few-shot paper.
paper:
  training: {full_every: 0}
  border: &paper
    method: fine_tune
    network: mobilenetv2_100.ra_in1k
    pretrained: false
    blocks: 7
    card: [448, 448]
    margin: 0.0
    framing: masked
    crop: null
    tiles: null
    top_share: 1.0
    overview: null
    forge: false
    augmentation: aggressive
    batch: 64
    learning_rate: 0.00001
    schedule: constant
    weight_decay: 0.0
    epoch_steps: 1000
    epochs: 200
    patience: 30
  source: *paper
  prototypes:
    method: fine_tune
    blocks: 6
    card: [224, 224]
    framing: padded
    distance: euclidean
    per_type: false
    query: 42
    schedule: constant
    epochs: 200
    patience: 30
