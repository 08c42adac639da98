package config

// Salt's options that have no field here, by what their absence means. An option with a field is never looked up.

// structural options shape the configuration, or are there for a front end to read.
const structural = ` include default_include conf_file config_dir saltgui_* `

// pythonTuning sizes Python's processes, pools and caches, which Brine has not.
const pythonTuning = `
worker_threads worker_pools worker_pools_enabled sock_pool_size pub_hwm zmq_backlog zmq_monitor zmq_filtering ipc_write_buffer
cache_sreqs con_cache key_cache memcache_* multiprocessing modules_max_memory optimization_order cython_enable enable_zip_modules
verify_env serial reactor_refresh_interval reactor_worker_hwm maintenance_interval loop_interval fileserver_interval
fileserver_verify_config fileserver_list_cache_time roots_update_interval grains_cache grains_cache_expiration pillar_version
event_publisher_niceness event_return_niceness fileserver_update_niceness maintenance_niceness mworker_niceness
mworker_queue_niceness pub_server_niceness reactor_niceness req_server_niceness tcp_keepalive* max_open_files
minion_jid_queue_hwm random_reauth_delay recon_* return_retry_* enable_gpu_grains
`

// asBrineDoes are the values of unsupported options that ask for nothing else than what Brine does.
const asBrineDoes = `
transport=zeromq cache=localfs master_job_cache=local_cache ipc_mode=ipc minimum_auth_version=3 eauth_tokens=localfs
`

// restricting options limit who may do or see what.
const restricting = `
client_acl_blacklist eauth_acl_module sudo_user ssl fips_mode disable_aes_with_tls
cmd_blacklist_glob cmd_whitelist_glob require_minion_sign_messages drop_messages_signature_fail master_finger
verify_master_pubkey_sign always_verify_signature file_ignore_glob file_ignore_regex renderer_whitelist renderer_blacklist
max_minions global_state_conditions enforce_mine_cache
disable_runners disable_wheels disable_states disable_beacons disable_renders disable_pillars disable_auths
`

const unsupported = `
append_minionid_config_dirs archive_jobs auth_* autosign_* backup_mode beacons_before_connect cache cache_jobs cli_summary
client_acl client_acl_verify cluster_* cmd_safe decrypt_pillar* default_top detect_remote_minions disable_returners
disabled_requisites discovery django_* dummy_pub eauth_tokens* enable_legacy_startup_events enable_ssh_minions
encryption_algorithm engines event_match_type event_return* ext_job_cache extension_modules features file_recv*
fileserver_* git_pillar_* gitfs_* gpg_* grains_dirs grains_refresh_every hgfs_* http_* id_function ipc_mode ipv6 job_cache*
keep_jobs* key_logfile key_pass keys.cache_driver lock_saltenv log_datefmt* log_fmt_* log_granular_levels
log_rotate_* master_alive_interval master_failback* master_job_cache master_pubkey_signature master_roots master_s* master_tops*
master_tries master_type master_uri_format master_use_pubkey_signature metrics min_extra_mods minimum_auth_version
minion_data_cache* minion_restart_command minion_sign_messages minionfs_* module_dirs multifunc_ordered netapi_* on_demand_ext_pillar
open_mode order_masters outputter_dirs pass_* password permissive_* pillar.cache_driver pillar_cache* pillar_opts ping_interval
ping_on_rotate preserve_minion_cache process_count_max proxy_* pub_ret publish_* queue_dirs random_startup_delay
range_server regen_thin rejected_retry remote_minions_port render_dirs request_* resolve_dns_fallback resource* rest_* restart_on_error
retry_dns* return returner_dirs runner_dirs runner_returns s3* salt_cp_chunk_size scheduler_before_connect sdb search signing_*
snapper_* source_* sqlite_queue_dir ssh_* start_event_grains state_aggregate state_max_parallel states_dirs svnfs_*
syndic_* tcp_* thin_* thorium* token_expire* top_file tracing transport unique_jid update_restart_services update_url
use_os_truststore use_superseded username utils_dirs winrepo_*
add_proxymodule_to_opts bootstrap_delay disable_grains enable_lspci grains_refresh_pre_exec max_event_size mine_return_job
`
