package config

import "brine/internal/value"

// Render holds the options of renderers and templates.
type Render struct {
	Renderer          string      `salt:"renderer" default:"jinja|yaml" doc:"The pipeline of an SLS file without a #! line."`
	RendererWhitelist []string    `salt:"renderer_whitelist" doc:"If set, the only renderers that may run."`
	RendererBlacklist []string    `salt:"renderer_blacklist" doc:"Renderers that may not run."`
	JinjaEnv          *value.Dict `salt:"jinja_env" doc:"Jinja's options for templates other than SLS files."`
	JinjaSLSEnv       *value.Dict `salt:"jinja_sls_env" doc:"Jinja's options for SLS files."`
	JinjaTrimBlocks   bool        `salt:"jinja_trim_blocks" doc:"Set trim_blocks in both."`
	JinjaLstripBlocks bool        `salt:"jinja_lstrip_blocks" doc:"Set lstrip_blocks in both."`
	AllowUndefined    bool        `salt:"allow_undefined" doc:"Print an undefined variable as nothing, instead of failing."`
	RenderMaxSteps    int64       `salt:"render_max_steps" default:"50000000" doc:"The most work that one template may do."`
	GPGKeyDir         string      `salt:"gpg_keydir" doc:"The keyring of the gpg renderer; gpgkeys in the configuration directory unless set."`
	GPGMustSucceed    bool        `salt:"gpg_decrypt_must_succeed" default:"True" doc:"Fail a render whose message cannot be decrypted."`
}
