import type { LimitOverrides, RuntimeName } from './documents.js';

const KIB = 1024;
const MIB = 1024 * KIB;

/** What one call may use. */
export type CallLimits = Required<LimitOverrides>;

/** A grant's `limits` are laid over these. */
export const PLUGIN_LIMITS: CallLimits = {
  fuel: 5_000_000_000,
  memory_mib: 128,
  timeout_ms: 30_000,
  host_calls: 10_000,
  bytes: 64 * MIB,
  forks: 64,
};

/** A process's memory is counted as address space, of which interpreters reserve far more than they use. */
export const PROCESS_LIMITS: CallLimits = { ...PLUGIN_LIMITS, memory_mib: 2048 };

/** A toolchain's `limits` are laid over these. A build can time out twice before the verifier that waits for it does. */
export const TOOLCHAIN_LIMITS: CallLimits = { ...PROCESS_LIMITS, memory_mib: 4096, forks: 4096, timeout_ms: 240_000 };

export function isProcess(runtime: RuntimeName): boolean {
  return runtime === 'native-process' || runtime === 'mcp-stdio';
}

export function limitsFor(runtime: RuntimeName, overrides: LimitOverrides): CallLimits {
  return { ...(isProcess(runtime) ? PROCESS_LIMITS : PLUGIN_LIMITS), ...overrides };
}

/** A verifier's `limits` are laid over these. Its clock runs while its probes do, so it gets more time. */
export const VERIFIER_LIMITS: CallLimits = { ...PLUGIN_LIMITS, timeout_ms: 600_000 };

/** Bounds that no document can change. */
export const LIMITS = {
  document_bytes: MIB,
  document_tokens: 200_000,
  document_files: 100_000,
  alias_bytes: MIB,
  problems_per_file: 100,
  nesting_depth: 64,
  artifact_bytes: 64 * MIB,
  packed_bytes: 256 * MIB,
  packed_files: 50_000,
  client_config_bytes: 32 * MIB,
  install_ms: 600_000,
  source_bytes: 64 * MIB,
  source_files: 10_000,
  input_bytes: 4 * MIB,
  output_bytes: 4 * MIB,
  report_bytes: MIB,
  review_commits: 50,
  review_tool_chars: 2000,
  error_chars: 2000,
  path_bytes: 1024,
  file_bytes: 16 * MIB,
  allocation_files: 100_000,
  allocation_bytes: 1024 * MIB,
  directory_entries: 500_000,
  diff_edits: 2000,
  /** For one call: the files that its record lists as read, and as refused. */
  recorded_files: 10_000,
  moved_entries: 50_000,
  remembered_rows: 256,
  remembered_paths: 100_000,
  /** In a live folder: the largest file that a tool can change, and what is kept for one move and for one call. */
  live_file_bytes: 128 * MIB,
  live_move_bytes: 256 * MIB,
  live_call_bytes: 1024 * MIB,
  live_call_paths: 100_000,
  /** How often a call that has changed a live folder notes that the station still runs. */
  live_heartbeat_ms: 250,
  /** How long the station relies on where the links in a live folder lead. */
  live_links_ms: 1000,
  live_folders: 256,
  link_depth: 40,
  batch_rows: 250,
  batch_bytes: 8 * MIB,
  batch_ms: 20,
  probation_grace_ms: 86_400_000,
  free_disk_bytes: 256 * MIB,
  /** The room that a home holds for a full disk, and how much must be free for the disk not to count as full. */
  reserve_bytes: 16 * MIB,
  disk_probe_bytes: MIB,
  /** Without a retention, `status` asks for one when the database is larger than this, or less is free. */
  notice_bytes: 1024 * MIB,
  upkeep_ms: 5000,
  gc_interval_ms: 3_600_000,
  vacuum_bytes: 256 * MIB,
  gc_step_bytes: 64 * KIB,
  inline_data_chars: 4 * KIB,
  live_versions: 256,
  /** So many calls in a row that fail through the machine make a station unready, for this long after the last. */
  failing_calls: 5,
  failing_calls_ms: 60_000,
  doctor_check_ms: 60_000,
  git_idle_ms: 60_000,
  git_shutdown_ms: 1500,
  git_reader_idle_ms: 1000,
  /** How many documents git is asked for at once, and how many files of a report are worth a pack, which a push sends as it is. */
  git_read_batch: 64,
  git_packed_from: 100,
  /** What one git command may print, such as a list of branches, and how many of its last messages are kept. */
  git_output_bytes: 256 * MIB,
  git_message_lines: 20,
  /** The size of a commit or a folder in git. */
  git_object_bytes: 64 * MIB,
  git_redirects: 5,
  /** A mirror is tidied when it has this many packs or folders of loose objects, or this many bytes of earlier commits. */
  git_packs: 64,
  git_loose_folders: 200,
  git_spare_bytes: 128 * MIB,
  git_cache_entries: 100_000,
  git_list_entries: 250_000,
  git_push_attempts: 3,
  signature_bytes: 64 * KIB,
  rsa_min_bits: 2048,
  rsa_max_bits: 16_384,
  loaded_artifact_bytes: 128 * MIB,
  loaded_artifacts: 256,
  load_ms: 120_000,
  worker_heap_mib: 1024,
  worker_stack_mib: 64,
  script_stack_bytes: MIB,
  lane_capacity: { live: 8, verifier: 4, probe: 4, compile: 2, ui_database: 2, ui_git: 1 },
  /** Further places in the live lane, each for a caller that has no call running there. */
  reserved_places: 8,
  /** How often a worker's job is looked at. If a verifier or probe is seen running twice, the jobs behind it move to another thread. */
  short_job_ms: 4,
  readme_rows: 200,
  /** Unsent status commits beyond one batch are merged into one, which keeps this many earlier entries. */
  status_batch: 100,
  merged_decisions: 20,
  merged_actions: 1000,
  config_paths: 100,
  status_file_bytes: 64 * MIB,
  fleet_poll_ms: 1000,
  queued_calls: 256,
  pass_restarts: 100,
  progress_report_ms: 30_000,
  /** How often a cold replacement that waits for running calls asks whether it may still land. */
  drain_check_ms: 1000,
  /** The least time between two writes of a command's progress lines. */
  progress_gap_ms: 50,
  proposals_at_once: 4,
  /** For proposals whose verifier gave no verdict last time. It leaves the others room in the verifiers' lane. */
  retried_proposals_at_once: 2,
  /** For this long after a switch, proposals that are ready wait to share the next one's transaction. */
  switch_gap_ms: 10,
  /** The least time from one sync of landed proposals to the next. */
  sync_gap_ms: 25,
  yield_after_ms: 1,
  /** How long one plugin's admission or verification keeps the next from starting, while the station is busy. */
  step_turn_ms: 20,
  /** The station counts as busy for this long after a live call has come in. */
  busy_ms: 500,
  /** The station counts as paused if its thread has not run for this long. */
  pause_ms: 1000,
  timeout_attempts: 4,
  runs_at_once: 64,
  model_text_chars: 200_000,
  approval_wait_ms: 3_600_000,
  waiting_approvals: 256,
  commits_behind_hold: 1000,
  download_ms: 300_000,
  download_redirects: 5,
  backoff_first_ms: 5000,
  backoff_most_ms: 300_000,
  drift_check_ms: 600_000,
  /** The growth of the daemon's memory from which it collects garbage after a pass. */
  garbage_bytes: 48 * MIB,
  asked_pass_gap_ms: 1000,
  webhook_bytes: 4 * MIB,
  http_request_ms: 10_000,
  http_connections: 2048,
  /** Requests and streams open at /mcp: for all callers to share, and for one. The other connections are left for probes. */
  mcp_requests: 512,
  mcp_caller_requests: 128,
  /** For one caller in one environment. */
  mcp_sessions: 32,
  mcp_body_bytes: 5 * MIB,
  mcp_line_bytes: 10 * MIB,
  mcp_idle_ms: 3_600_000,
  /** The least and the most time between two looks at an environment's lists. */
  mcp_refresh_ms: 500,
  mcp_watch_ms: 60_000,
  /** A caller without sessions counts as connecting anew after this long without a call. */
  mcp_reconnect_ms: 60_000,
  mcp_hang_up_ms: 100,
  mcp_progress_ms: 10_000,
  /** For one session: the pages read of each server's resources, the links remembered, and the subscriptions. */
  mcp_resource_pages: 100,
  mcp_resource_links: 10_000,
  mcp_subscriptions: 256,
  mcp_uncollected_calls: 8,
  service_redirects: 5,
  service_head_chars: 16 * KIB,
  service_answer_bytes: 16 * MIB,
  secret_file_bytes: 64 * KIB,
  service_secret_chars: 8 * KIB,
  service_password_chars: 6,
  model_tries: 4,
  model_backoff_ms: 250,
  model_retry_after_ms: 60_000,
  model_stream_bytes: 64 * MIB,
  /** The base64 of all the images in one request. */
  model_image_chars: 16 * MIB,
  model_error_chars: 500,
  acp_message_bytes: 32 * MIB,
  acp_exit_ms: 200,
  toolchain_output_chars: 64 * KIB,
  /** How many commits, or reports of one kind, a builder is shown; and how many commits are searched for them. */
  builder_entries: 20,
  builder_commits: 500,
  /** The parameters of all imports and exports of a core module, for each byte of that module. */
  wasm_parameters_per_byte: 4,
  component_output_bytes: KIB,
  component_handles: 10_000,
  component_random_bytes: MIB,
  log_backlog_bytes: 4 * MIB,
  forge_request_ms: 10_000,
  forge_answer_bytes: 32 * MIB,
  forge_pages: 100,
  forge_attempts: 4,
  forge_pause_ms: 60_000,
  forge_patience_ms: 150_000,
  forge_message_chars: 300,
  proposal_subject_chars: 200,
  proposal_body_chars: 8000,
  github_comment_bytes: 65_536,
  github_description_chars: 140,
  gitlab_comment_bytes: 1_000_000,
  gitlab_description_chars: 255,
  notify_attempts: 4,
  notify_retry_ms: 1000,
  notify_timeout_ms: 10_000,
  notify_queue: 100,
  notify_lines: 20,
  notify_line_chars: 300,
  shutdown_grace_ms: 3000,
  background_start_ms: 3000,
  background_idle_ms: 2000,
  home_wait_ms: 600_000,
  process_descriptors: 1024,
  process_threads: 256,
  /** The files that a server can keep open for writing between calls. With more it is started anew for each. */
  process_open_writes: 128,
  process_written_bytes: 2048 * MIB,
  process_sample_ms: 50,
  process_sockets: 256,
  /** The inotify instances that a tree may have open, and watches in each. */
  process_watchers: 16,
  process_watches: 4096,
  /** The names whose addresses are remembered for one tree, and the addresses of each. */
  process_names: 1024,
  name_addresses: 32,
  lookup_ttl_ms: 30_000,
  tls_hello_bytes: 64 * KIB,
  process_stop_ms: 10_000,
  proxy_connect_ms: 10_000,
  proxy_close_ms: 1000,
  launch_ms: 30_000,
  /** The part of the machine's memory that kept servers may hold, and that which a caller with no busy server may fill. */
  resident_memory_share: 0.5,
  reserved_memory_share: 0.625,
  /** What a server counts as until it has answered a call, and what a session with a remote one counts as. */
  starting_server_bytes: 128 * MIB,
  remote_session_bytes: 2 * MIB,
  resident_review_ms: 5000,
  resident_idle_ms: 300_000,
  server_tools: 1024,
  server_message_bytes: 32 * MIB,
  /** The notifications of one call that are passed on to its caller. */
  server_notice_bytes: 8 * MIB,
  server_cancel_ms: 200,
  server_offline_ms: 2000,
  /** A shorter secret turns up by chance in any long text. */
  distinct_secret_chars: 8,
  client_answer_ms: 300_000,
  server_unpacked_bytes: 512 * MIB,
  server_unpacked_entries: 100_000,
  server_stderr_chars: 64 * KIB,
  /** For how long a remote server's lists are relied on: by a session, and by passes. */
  remote_listing_ms: 10_000,
  remote_check_ms: 300_000,
  /** A difference that only a caller's account could see counts for this long, unless that caller sees it again. */
  remote_finding_ms: 86_400_000,
  /** What a remote server gets to list its tools to a pass, and to hear that a session is over. */
  remote_answer_ms: 10_000,
  remote_checks_at_once: 16,
  remote_close_ms: 1000,
  oauth_request_ms: 15_000,
  oauth_answer_bytes: MIB,
  /** An access token is refreshed this long before it expires. */
  oauth_refresh_ms: 30_000,
  /** For how long a provider's metadata and a verified token are relied on, and how many of each. */
  identity_cache_ms: 60_000,
  identity_retry_ms: 1000,
  identity_cache_entries: 4096,
  user_name_chars: 256,
  sign_in_ms: 600_000,
  sign_in_steps: 4096,
  sign_in_form_bytes: 64 * KIB,

  ui_session_ms: 12 * 3_600_000,
  /** A further sign-in ends the session that this person has gone longest without using. */
  ui_sessions_each: 16,
  ui_request_bytes: MIB,
  ui_reason_chars: 500,
  /** The page's queries that run or wait, and how long each may run. */
  ui_queries: 64,
  ui_query_ms: 120_000,
  /** The threads that answer queries end after this long without one. */
  ui_idle_ms: 300_000,
  /** How long such a thread gets to exit by itself when it is stopped. */
  ui_exit_ms: 500,
  /** The length of one page of any list. */
  ui_rows: 50,
  /** One answer takes no further file once its diffs have this many characters. */
  ui_diff_chars: 2 * MIB,
  /** What a plugin has used is read from this many of its latest calls. */
  ui_usage_calls: 10_000,
  /** The most commits that are shown for one pass. */
  ui_commits: 10,
  /** The drawn views that can still act. */
  ui_drawings: 1024,
  /** One sample's input, files and answers; its names of files; and those of them that a process need not have used. */
  sample_bytes: 2 * MIB,
  sample_names: 2000,
  sample_surroundings: 300,
  samples_of_input: 3,
  samples_of_shape: 10,
  samples_of_command: 50,
  samples_of_plugin: 500,
  samples_bytes: 32 * MIB,
  /** Once a command has enough samples, the least time until the next: of a known shape, and of a new one. */
  sample_refresh_ms: 60_000,
  sample_new_shape_ms: 1000,
  /** The predecessor's first run plays no further sample after this long. */
  replay_ms: 90_000,
  /** How long a server runs on after each answer, and after its first and its last. */
  replay_linger_ms: 20,
  replay_settle_ms: 300,
  replay_name_chars: 48,
  /** What is kept of replays: the candidates of one plugin, the findings on each, and the examples of one difference. */
  replay_candidates: 5,
  replay_findings: 200,
  replay_examples: 20,
  spare_launchers: 2,
  spare_delay_ms: 10,
} as const;
