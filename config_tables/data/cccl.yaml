# The parameters and enums that `kernelwatch profile schemas --json` prints, so that a check needs no download.
# A test holds them against the headers of the version that `profiles/schemas.py` names.
- algorithm: adjacent_difference
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_algorithm: BlockLoadAlgorithm
    load_modifier: CacheLoadModifier
    store_algorithm: BlockStoreAlgorithm
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
- algorithm: batch_memcpy
  parameters:
    algorithm: BatchedCopyAlgorithm
    lookback.small_buffer.threads_per_block: int
    lookback.small_buffer.buffers_per_thread: int
    lookback.small_buffer.bytes_per_thread: int
    lookback.small_buffer.prefer_pow2_bits: bool
    lookback.small_buffer.block_level_tile_size: int
    lookback.small_buffer.warp_level_threshold: int
    lookback.small_buffer.block_level_threshold: int
    lookback.small_buffer.buffer_lookback_delay.kind: LookbackDelayAlgorithm
    lookback.small_buffer.buffer_lookback_delay.delay: unsigned int
    lookback.small_buffer.buffer_lookback_delay.l2_write_latency: unsigned int
    lookback.small_buffer.block_lookback_delay.kind: LookbackDelayAlgorithm
    lookback.small_buffer.block_lookback_delay.delay: unsigned int
    lookback.small_buffer.block_lookback_delay.l2_write_latency: unsigned int
    lookback.large_buffer.threads_per_block: int
    lookback.large_buffer.bytes_per_thread: int
  enums:
    BatchedCopyAlgorithm: [lookback]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: batched_topk
  parameters:
    worker_per_segment_policies.threads_per_block: int
    worker_per_segment_policies.items_per_thread: int
    worker_per_segment_policies.load_algorithm: BlockLoadAlgorithm
    worker_per_segment_policies.store_algorithm: BlockStoreAlgorithm
    worker_per_segment_policies.epilogue.items_per_thread: int
    worker_per_segment_policies.epilogue.load_algorithm: BlockLoadAlgorithm
    worker_per_segment_policies.epilogue.store_algorithm: BlockStoreAlgorithm
    worker_per_segment_policies.epilogue.scan_algorithm: BlockScanAlgorithm
    multi_worker_per_segment_policy.threads_per_block: int
    multi_worker_per_segment_policy.items_per_thread: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
- algorithm: find
  parameters:
    threads_per_block: int
    items_per_thread: int
    vec_size: int
    load_modifier: CacheLoadModifier
  enums:
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
- algorithm: find_bound_sorted_values
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_modifier: CacheLoadModifier
  enums:
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
- algorithm: for
  parameters:
    threads_per_block: int
    items_per_thread: int
- algorithm: histogram
  parameters:
    threads_per_block: int
    pixels_per_thread: int
    vec_size: int
    load_algorithm: BlockLoadAlgorithm
    load_modifier: CacheLoadModifier
    rle_compress: bool
    mem_preference: BlockHistogramMemoryPreference
    use_work_stealing: bool
    init_kernel_pdl_trigger_max_bins: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockHistogramMemoryPreference: [GMEM, SMEM, BLEND]
- algorithm: merge
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_modifier: CacheLoadModifier
    store_algorithm: BlockStoreAlgorithm
    use_bulk_copy_for_keys: bool
    use_bulk_copy_for_values: bool
    unroll: bool
  enums:
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
- algorithm: merge_sort
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_algorithm: BlockLoadAlgorithm
    load_modifier: CacheLoadModifier
    store_algorithm: BlockStoreAlgorithm
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
- algorithm: radix_sort
  parameters:
    algorithm: RadixSortAlgorithm
    histogram.threads_per_block: int
    histogram.items_per_thread: int
    histogram.private_partitions: int
    histogram.radix_bits: int
    exclusive_sum.threads_per_block: int
    exclusive_sum.radix_bits: int
    onesweep.threads_per_block: int
    onesweep.items_per_thread: int
    onesweep.store_algorithm: RadixSortStoreAlgorithm
    onesweep.rank_algorithm: RadixRankAlgorithm
    onesweep.scan_algorithm: BlockScanAlgorithm
    onesweep.rank_private_partitions: int
    onesweep.radix_bits: int
    scan.algorithm: ScanAlgorithm
    scan.lookback.threads_per_block: int
    scan.lookback.items_per_thread: int
    scan.lookback.load_algorithm: BlockLoadAlgorithm
    scan.lookback.load_modifier: CacheLoadModifier
    scan.lookback.store_algorithm: BlockStoreAlgorithm
    scan.lookback.scan_algorithm: BlockScanAlgorithm
    scan.lookback.lookback_delay.kind: LookbackDelayAlgorithm
    scan.lookback.lookback_delay.delay: unsigned int
    scan.lookback.lookback_delay.l2_write_latency: unsigned int
    scan.lookahead.reduce_and_scan_warps: int
    scan.lookahead.items_per_thread: int
    scan.lookahead.lookahead_items_per_thread: int
    scan.lookahead.lookahead_stages: int
    scan.lookahead.block_idx_stages: int
    downsweep.threads_per_block: int
    downsweep.items_per_thread: int
    downsweep.load_algorithm: BlockLoadAlgorithm
    downsweep.load_modifier: CacheLoadModifier
    downsweep.rank_algorithm: RadixRankAlgorithm
    downsweep.scan_algorithm: BlockScanAlgorithm
    downsweep.radix_bits: int
    alt_downsweep.threads_per_block: int
    alt_downsweep.items_per_thread: int
    alt_downsweep.load_algorithm: BlockLoadAlgorithm
    alt_downsweep.load_modifier: CacheLoadModifier
    alt_downsweep.rank_algorithm: RadixRankAlgorithm
    alt_downsweep.scan_algorithm: BlockScanAlgorithm
    alt_downsweep.radix_bits: int
    upsweep.threads_per_block: int
    upsweep.items_per_thread: int
    upsweep.load_modifier: CacheLoadModifier
    upsweep.radix_bits: int
    alt_upsweep.threads_per_block: int
    alt_upsweep.items_per_thread: int
    alt_upsweep.load_modifier: CacheLoadModifier
    alt_upsweep.radix_bits: int
    single_tile.threads_per_block: int
    single_tile.items_per_thread: int
    single_tile.load_algorithm: BlockLoadAlgorithm
    single_tile.load_modifier: CacheLoadModifier
    single_tile.rank_algorithm: RadixRankAlgorithm
    single_tile.scan_algorithm: BlockScanAlgorithm
    single_tile.radix_bits: int
  enums:
    RadixSortAlgorithm: [multi_pass, onesweep]
    RadixSortStoreAlgorithm: [RADIX_SORT_STORE_DIRECT, RADIX_SORT_STORE_ALIGNED]
    RadixRankAlgorithm: [RADIX_RANK_BASIC, RADIX_RANK_MEMOIZE, RADIX_RANK_MATCH, RADIX_RANK_MATCH_EARLY_COUNTS_ANY,
      RADIX_RANK_MATCH_EARLY_COUNTS_ATOMIC_OR]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    ScanAlgorithm: [lookback, lookahead]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: reduce
  parameters:
    multi_tile.threads_per_block: int
    multi_tile.items_per_thread: int
    multi_tile.vec_size: int
    multi_tile.reduce_algorithm: BlockReduceAlgorithm
    multi_tile.load_modifier: CacheLoadModifier
    single_tile.threads_per_block: int
    single_tile.items_per_thread: int
    single_tile.vec_size: int
    single_tile.reduce_algorithm: BlockReduceAlgorithm
    single_tile.load_modifier: CacheLoadModifier
  enums:
    BlockReduceAlgorithm: [BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS,
      BLOCK_REDUCE_WARP_REDUCTIONS_NONDETERMINISTIC]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
- algorithm: reduce_by_key
  parameters:
    algorithm: ReduceByKeyAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
  enums:
    ReduceByKeyAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: rle_encode
  parameters:
    algorithm: RleAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
  enums:
    RleAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: rle_non_trivial_runs
  parameters:
    algorithm: RleNonTrivialRunsAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.store_with_time_slicing: bool
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
  enums:
    RleNonTrivialRunsAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: scan
  parameters:
    algorithm: ScanAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.store_algorithm: BlockStoreAlgorithm
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
    lookahead.reduce_and_scan_warps: int
    lookahead.items_per_thread: int
    lookahead.lookahead_items_per_thread: int
    lookahead.lookahead_stages: int
    lookahead.block_idx_stages: int
  enums:
    ScanAlgorithm: [lookback, lookahead]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: scan_by_key
  parameters:
    algorithm: ScanByKeyAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.store_algorithm: BlockStoreAlgorithm
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
  enums:
    ScanByKeyAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: segmented_radix_sort
  parameters:
    regular_pass.threads_per_block: int
    regular_pass.items_per_thread: int
    regular_pass.load_algorithm: BlockLoadAlgorithm
    regular_pass.load_modifier: CacheLoadModifier
    regular_pass.rank_algorithm: RadixRankAlgorithm
    regular_pass.scan_algorithm: BlockScanAlgorithm
    regular_pass.radix_bits: int
    alternate_pass.threads_per_block: int
    alternate_pass.items_per_thread: int
    alternate_pass.load_algorithm: BlockLoadAlgorithm
    alternate_pass.load_modifier: CacheLoadModifier
    alternate_pass.rank_algorithm: RadixRankAlgorithm
    alternate_pass.scan_algorithm: BlockScanAlgorithm
    alternate_pass.radix_bits: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    RadixRankAlgorithm: [RADIX_RANK_BASIC, RADIX_RANK_MEMOIZE, RADIX_RANK_MATCH, RADIX_RANK_MATCH_EARLY_COUNTS_ANY,
      RADIX_RANK_MATCH_EARLY_COUNTS_ATOMIC_OR]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
- algorithm: segmented_reduce
  parameters:
    large_reduce.threads_per_block: int
    large_reduce.items_per_thread: int
    large_reduce.vec_size: int
    large_reduce.reduce_algorithm: BlockReduceAlgorithm
    large_reduce.load_modifier: CacheLoadModifier
    medium_reduce.threads_per_block: int
    medium_reduce.threads_per_warp: int
    medium_reduce.items_per_thread: int
    medium_reduce.vec_size: int
    medium_reduce.load_modifier: CacheLoadModifier
    small_reduce.threads_per_block: int
    small_reduce.threads_per_warp: int
    small_reduce.items_per_thread: int
    small_reduce.vec_size: int
    small_reduce.load_modifier: CacheLoadModifier
  enums:
    BlockReduceAlgorithm: [BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS,
      BLOCK_REDUCE_WARP_REDUCTIONS_NONDETERMINISTIC]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
- algorithm: segmented_scan
  parameters:
    block.threads_per_block: int
    block.items_per_thread: int
    block.load_algorithm: BlockLoadAlgorithm
    block.load_modifier: CacheLoadModifier
    block.store_algorithm: BlockStoreAlgorithm
    block.scan_algorithm: BlockScanAlgorithm
    block.max_segments: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockStoreAlgorithm: [BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
      BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
- algorithm: segmented_sort
  parameters:
    large_segment.threads_per_block: int
    large_segment.items_per_thread: int
    large_segment.load_algorithm: BlockLoadAlgorithm
    large_segment.load_modifier: CacheLoadModifier
    large_segment.rank_algorithm: RadixRankAlgorithm
    large_segment.scan_algorithm: BlockScanAlgorithm
    large_segment.radix_bits: int
    medium_segment.threads_per_block: int
    medium_segment.threads_per_warp: int
    medium_segment.items_per_thread: int
    medium_segment.load_algorithm: WarpLoadAlgorithm
    medium_segment.load_modifier: CacheLoadModifier
    medium_segment.store_algorithm: WarpStoreAlgorithm
    small_segment.threads_per_block: int
    small_segment.threads_per_warp: int
    small_segment.items_per_thread: int
    small_segment.load_algorithm: WarpLoadAlgorithm
    small_segment.load_modifier: CacheLoadModifier
    small_segment.store_algorithm: WarpStoreAlgorithm
    partitioning_threshold: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    RadixRankAlgorithm: [RADIX_RANK_BASIC, RADIX_RANK_MEMOIZE, RADIX_RANK_MATCH, RADIX_RANK_MATCH_EARLY_COUNTS_ANY,
      RADIX_RANK_MATCH_EARLY_COUNTS_ATOMIC_OR]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    WarpLoadAlgorithm: [WARP_LOAD_DIRECT, WARP_LOAD_STRIPED, WARP_LOAD_VECTORIZE, WARP_LOAD_TRANSPOSE]
    WarpStoreAlgorithm: [WARP_STORE_DIRECT, WARP_STORE_STRIPED, WARP_STORE_VECTORIZE, WARP_STORE_TRANSPOSE]
- algorithm: select_if
  parameters:
    algorithm: SelectAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
    lookback._load_prefetch: LoadPrefetch
  enums:
    SelectAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
    LoadPrefetch: [none, l2, l1, bulk_l2]
- algorithm: three_way_partition
  parameters:
    algorithm: ThreeWayPartitionAlgorithm
    lookback.threads_per_block: int
    lookback.items_per_thread: int
    lookback.load_algorithm: BlockLoadAlgorithm
    lookback.load_modifier: CacheLoadModifier
    lookback.scan_algorithm: BlockScanAlgorithm
    lookback.lookback_delay.kind: LookbackDelayAlgorithm
    lookback.lookback_delay.delay: unsigned int
    lookback.lookback_delay.l2_write_latency: unsigned int
  enums:
    ThreeWayPartitionAlgorithm: [lookback]
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
- algorithm: topk
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_algorithm: BlockLoadAlgorithm
    scan_algorithm: BlockScanAlgorithm
    bits_per_pass: int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
- algorithm: transform
  parameters:
    min_bytes_in_flight: int
    algorithm: TransformAlgorithm
    prefetch.threads_per_block: int
    prefetch.items_per_thread_no_input: int
    prefetch.min_items_per_thread: int
    prefetch.max_items_per_thread: int
    prefetch.prefetch_byte_stride: int
    prefetch.unroll_factor: int
    vectorized.threads_per_block: int
    vectorized.items_per_thread: int
    vectorized.vec_size: int
    async_copy.threads_per_block: int
    async_copy.min_items_per_thread: int
    async_copy.max_items_per_thread: int
    async_copy.unroll_factor: int
    async_copy.store_vec_size: int
  enums:
    TransformAlgorithm: [prefetch, vectorized, ldgsts, ublkcp]
- algorithm: transform_tile
- algorithm: unique_by_key
  parameters:
    threads_per_block: int
    items_per_thread: int
    load_algorithm: BlockLoadAlgorithm
    load_modifier: CacheLoadModifier
    scan_algorithm: BlockScanAlgorithm
    lookback_delay.kind: LookbackDelayAlgorithm
    lookback_delay.delay: unsigned int
    lookback_delay.l2_write_latency: unsigned int
  enums:
    BlockLoadAlgorithm: [BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
      BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED]
    CacheLoadModifier: [LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE]
    BlockScanAlgorithm: [BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS]
    LookbackDelayAlgorithm: [no_delay, fixed_delay, exponential_backoff, exponential_backoff_jitter,
      exponential_backoff_jitter_window, exponential_backon_jitter_window, exponential_backon_jitter,
      exponential_backon, __reduce_by_key]
