# It never sees a test video; docs/methods.md says what was taken from it.
title: Readings of OTAS where its paper is silent, on DeiT-Tiny (beyond the paper)
method: otas_tiny
datasets: [m2cai-vqla-dev]
base: plain
columns: [collapse]
settings:  # the plainest reading, in short runs
  asam: {logits: shared}
  trunk: {entry_scale: 1}
  train: {epochs: 6, learning_rate: 1.0e-4, schedule: plateau}
rows:
  plain: {title: Plain}
  side_each: {title: "Side branch, own logits", transport: {side_branch: true}, asam: {logits: per_answer}}
  side_each_positions: {title: "Side branch, own logits, larger positions", transport: {side_branch: true}, asam: {logits: per_answer}, position_scale: 1}
  side_each_entry3: {title: "Side branch, own logits, entry 3", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 3}}
  side_each_entry10: {title: "Side branch, own logits, entry 10", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 10}}
  side_each_entry3_cycle: {title: "Side branch, own logits, entry 3, one cycle", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 3}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}
  each_entry3: {title: "Own logits, entry 3", asam: {logits: per_answer}, trunk: {entry_scale: 3}}
  entry10_cycle: {title: "Entry 10, one cycle", trunk: {entry_scale: 10}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}
  each_entry10_cycle: {title: "Own logits, entry 10, one cycle", asam: {logits: per_answer}, trunk: {entry_scale: 10}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}
