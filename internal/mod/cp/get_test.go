package cp

import "testing"

func TestADownloadIsNamedAfterItsAddress(t *testing.T) {
	if got := downloadName("http://127.0.0.1/d/f.txt?v=3", "/cache/d/f.txt-v=3"); got != "f.txt?v=3" {
		t.Errorf("got %q", got)
	}
}
