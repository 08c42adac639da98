package config

// Salt's options that have no field here, by what their absence means. A star covers those without one.

// structural options shape the configuration, or are there for a front end to read.
const structural = ` include default_include conf_file config_dir saltgui_* `

// pythonTuning sizes Python's processes, pools and caches, which Brine has not.
const pythonTuning = `
cache_sreqs con_cache cython_enable enable_gpu_grains enable_zip_modules event_publisher_niceness event_return_niceness
fileserver_interval fileserver_list_cache_time fileserver_update_niceness fileserver_verify_config grains_cache
grains_cache_expiration ipc_write_buffer key_cache maintenance_interval maintenance_niceness max_open_files memcache_*
minion_jid_queue_hwm modules_max_memory multiprocessing mworker_niceness mworker_queue_niceness optimization_order
pillar_version pub_hwm pub_server_niceness random_reauth_delay reactor_niceness reactor_refresh_interval reactor_worker_hwm
recon_* req_server_niceness return_retry_* roots_update_interval serial sock_pool_size tcp_keepalive* verify_env worker_pools
worker_pools_enabled worker_threads zmq_backlog zmq_filtering zmq_monitor
`

// asBrineDoes are the values of unsupported options that ask for nothing else than what Brine does.
const asBrineDoes = `
transport=zeromq cache=localfs master_job_cache=local_cache ipc_mode=ipc minimum_auth_version=3 eauth_tokens=localfs
`

// restricting options limit who may do or see what.
const restricting = `
client_acl_blacklist disable_aes_with_tls disable_auths disable_beacons disable_pillars disable_renders disable_runners
disable_states disable_wheels eauth_acl_module fips_mode ssl sudo_user
`

const unsupported = `
add_proxymodule_to_opts append_minionid_config_dirs archive_jobs auth_* autosign_* beacons_before_connect bootstrap_delay
cache cache_jobs client_acl client_acl_verify cluster_* decrypt_pillar* detect_remote_minions disable_grains
disable_returners discovery django_* dummy_pub eauth_tokens* enable_lspci enable_ssh_minions event_match_type event_return*
ext_job_cache extension_modules features file_recv* fileserver_* git_pillar_* gitfs_* gpg_* grains_dirs
grains_refresh_pre_exec hgfs_* http_* id_function ipc_mode job_cache* keep_jobs* key_logfile keys.cache_driver log_datefmt*
log_fmt_* log_granular_levels log_rotate_* master_failback* master_job_cache master_roots master_s* master_tops* master_tries
master_uri_format max_event_size metrics min_extra_mods mine_return_job minimum_auth_version minion_data_cache*
minion_restart_command minionfs_* module_dirs netapi_* on_demand_ext_pillar order_masters outputter_dirs pass_* password
permissive_* pillar.cache_driver pillar_cache* pillar_opts ping_on_rotate proxy_* pub_ret publish_* queue_dirs range_server
regen_thin remote_minions_port render_dirs request_* resolve_dns_fallback resource* rest_* restart_on_error retry_dns* return
returner_dirs runner_dirs s3* scheduler_before_connect sdb search signing_* snapper_* source_* sqlite_queue_dir ssh_*
state_aggregate states_dirs svnfs_* syndic_* tcp_* thin_* thorium* token_expire* tracing transport unique_jid
update_restart_services update_url use_os_truststore use_superseded username utils_dirs winrepo_*
`
