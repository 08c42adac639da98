package file

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type decodeArgs struct {
	Name     string `salt:"name,required" doc:"The file's path."`
	Data     string `salt:"encoded_data" doc:"The content in base64."`
	Pillar   string `salt:"contents_pillar" doc:"The pillar key that holds it."`
	Type     string `salt:"encoding_type" default:"base64" doc:"Only base64."`
	Checksum string `salt:"checksum" default:"md5" doc:"The hash by which changes are reported."`
}

func (a decodeArgs) decoded(call fn.Call) (string, error) {
	switch held, found := value.Traverse(call.Pillar, a.Pillar, ""); {
	case a.Data == "" && a.Pillar == "":
		return "", errors.New("Specify either the 'encoded_data' or 'contents_pillar' argument.")
	case a.Data != "" && a.Pillar != "":
		return "", errors.New("Specify only one 'encoded_data' or 'contents_pillar' argument.")
	case a.Type != "base64":
		return "", fmt.Errorf("Brine does not support the encoding_type '%s'", a.Type)
	case a.Pillar != "" && !found:
		return "", errors.New("Pillar data not found.")
	case a.Pillar != "":
		a.Data = strings.Join(texts(held), "")
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Data), ""))
	return string(data), err
}

func decode(ctx context.Context, call fn.Call, a decodeArgs) (plan state.Plan, _ error) {
	data, err := a.decoded(call)
	if err != nil {
		return plan, err
	}
	want, err := fileserver.HashReader(strings.NewReader(data), a.Checksum)
	if err != nil {
		return plan, err
	}
	name, changes := expand(ctx, a.Name), value.DictOf("old", nil, "new", want.Hex)
	if err := CheckLinks(ctx, name); err != nil {
		return plan, err
	}
	if have, err := fileserver.HashFile(name, a.Checksum); have == want {
		return state.Unchanged("File is in the correct state."), nil
	} else if err == nil {
		changes.Set("old", have.Hex)
		plan.Changes = changes
	}
	plan.Comment = "File is set to be updated."
	plan.Apply = func(context.Context) (state.Done, error) {
		if err := WriteText(name, data); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: "File was updated.", Changes: changes}, nil
	}
	return plan, nil
}
