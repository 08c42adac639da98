package config

import (
	"time"

	"brine/internal/value"
)

// MasterService holds the options of the master's bus, store and jobs.
type MasterService struct {
	Timeout          time.Duration `salt:"timeout" default:"5" doc:"How long a minion has before it is asked whether it is still working."`
	GatherJobTimeout time.Duration `salt:"gather_job_timeout" default:"10" doc:"How long it then has to answer."`

	JobLifetime   time.Duration `salt:"keep_jobs_seconds" default:"86400" doc:"How long jobs are kept; 0 means until the store is full."`
	KeepJobsHours float64       `salt:"keep_jobs" default:"24" doc:"The older form of keep_jobs_seconds, in hours."`
	KeepEvents    time.Duration `salt:"keep_events_seconds" default:"3600" doc:"How long events are kept, if that is longer than jobs."`
	StoreSize     int64         `salt:"store_size" default:"4294967296" doc:"Bytes past which the oldest events and jobs are removed; 0 means no limit."`
	StoreEndTime  bool          `salt:"job_cache_store_endtime" doc:"Show each job's EndTime."`
	JobCache      bool          `salt:"job_cache" default:"True" doc:"Cannot be turned off: lower keep_jobs_seconds instead."`
	RunnerReturns bool          `salt:"runner_returns" default:"True" doc:"Cannot be turned off either."`
	EventFraming  int           `salt:"event_socket_framing" default:"3008" doc:"The Salt release whose framing the event pub socket has: 3008 or 3006."`

	MinionDataCache       bool `salt:"minion_data_cache" default:"True" doc:"Keep each minion's grains, pillar and mine."`
	MinionDataCacheEvents bool `salt:"minion_data_cache_events" default:"True" doc:"Fire minion/refresh/<id> with each pillar."`
	EnforceMineCache      bool `salt:"enforce_mine_cache" doc:"Keep the mine even without minion_data_cache."`
	PreserveMinionCache   bool `salt:"preserve_minion_cache" doc:"Keep a minion's data when its key is deleted."`
	AllowKeyRevoke        bool `salt:"allow_minion_key_revoke" default:"True" doc:"Let a minion delete its own key."`

	Peer    *value.Dict `salt:"peer" doc:"The functions that minions may publish, by a regular expression on their id."`
	PeerRun *value.Dict `salt:"peer_run" doc:"The runners that minions may call, likewise."`
	MineGet *value.Dict `salt:"mine_get" doc:"If set, the only mine functions that minions may read, likewise."`

	PresenceEvents bool          `salt:"presence_events" doc:"Fire salt/presence/present and salt/presence/change."`
	LoopInterval   time.Duration `salt:"loop_interval" default:"60" doc:"Time between salt/presence/present events."`
}

// JobAge is how long jobs are kept. As in Salt, keep_jobs counts only while keep_jobs_seconds has its default.
func (s MasterService) JobAge() time.Duration {
	if s.JobLifetime == 24*time.Hour {
		return time.Duration(s.KeepJobsHours * float64(time.Hour))
	}
	return s.JobLifetime
}

// EventAge is how long events are kept. Returns are events, so it is never less than JobAge.
func (s MasterService) EventAge() time.Duration {
	if s.JobAge() == 0 || s.KeepEvents == 0 {
		return 0
	}
	return max(s.JobAge(), s.KeepEvents)
}
