// Package pam checks passwords with the system's libpam, loaded at run time.
// A program that imports it is linked dynamically.
package pam

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// From security/_pam_types.h.
const (
	success          = 0
	bufferError      = 5
	promptEchoOff    = 1
	promptEchoOn     = 2
	disallowNullAuth = 0x0001
)

type message struct {
	style int32
	_     *byte // the prompt
}

type response struct {
	text *byte
	_    int32 // a code that PAM ignores
}

type conversation struct{ converse, _ uintptr }

// Refusal is PAM's reason for saying no.
type Refusal string

func (r Refusal) Error() string { return "PAM: " + string(r) }

type library struct {
	start        func(service, user string, conv *conversation, handle *uintptr) int32
	startIn      func(service, user string, conv *conversation, dir string, handle *uintptr) int32
	authenticate func(handle uintptr, flags int32) int32
	checkAccount func(handle uintptr, flags int32) int32
	end          func(handle uintptr, status int32) int32
	explain      func(handle uintptr, status int32) string
	calloc       func(count, size uintptr) *response
	strdup       func(string) *byte
}

// Check returns nil if the password is right and the account is neither locked nor expired.
// dir replaces /etc/pam.d unless it is empty. A process can make about two thousand checks.
func Check(service, dir, username, password string) error {
	if strings.ContainsRune(username+password, 0) { // C would see only what comes before it
		return Refusal("a name or password holds a NUL")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	loaded, err := purego.Dlopen("libpam.so.0", purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("loading PAM: %w", err)
	}
	var lib library
	for name, function := range map[string]any{
		"pam_start": &lib.start, "pam_authenticate": &lib.authenticate, "pam_acct_mgmt": &lib.checkAccount,
		"pam_end": &lib.end, "pam_strerror": &lib.explain, "calloc": &lib.calloc, "strdup": &lib.strdup,
	} {
		purego.RegisterLibFunc(function, loaded, name)
	}
	conv := &conversation{converse: purego.NewCallback(lib.answerer(username, password))}
	var handle uintptr
	var status int32
	if dir == "" {
		status = lib.start(service, username, conv, &handle)
	} else { // libpam has had this only since 1.4
		purego.RegisterLibFunc(&lib.startIn, loaded, "pam_start_confdir")
		status = lib.startIn(service, username, conv, dir, &handle)
	}
	if status != success {
		return fmt.Errorf("starting the PAM service %s: %s", service, lib.explain(0, status))
	}
	defer func() { lib.end(handle, status) }()
	if status = lib.authenticate(handle, disallowNullAuth); status == success {
		status = lib.checkAccount(handle, disallowNullAuth)
	}
	if status != success {
		return Refusal(lib.explain(handle, status))
	}
	return nil
}

// answerer returns the conversation function. PAM frees its answers, so they come from the C heap.
func (lib *library) answerer(username, password string) func(int32, **message, **response, uintptr) uintptr {
	return func(count int32, prompts **message, answers **response, _ uintptr) uintptr {
		if *answers = lib.calloc(uintptr(count), unsafe.Sizeof(response{})); *answers == nil {
			return bufferError
		}
		responses := unsafe.Slice(*answers, count)
		for i, prompt := range unsafe.Slice(prompts, count) {
			switch prompt.style {
			case promptEchoOff:
				responses[i].text = lib.strdup(password)
			case promptEchoOn:
				responses[i].text = lib.strdup(username)
			}
		}
		return success
	}
}
