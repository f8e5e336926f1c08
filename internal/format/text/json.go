package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fieldStart matches where a Go field's name differs from its key in camel case.
var fieldStart = regexp.MustCompile(`\b(?:[A-Z][a-z]|URI\b|PBR)`)

// UnmarshalJSON is json.Unmarshal with errors that name the line and the field
// in the file's terms rather than Go's.
func UnmarshalJSON(data []byte, v any) error {
	err := json.Unmarshal(data, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := LineAt(data, int(syntax.Offset)-1)
		if int(syntax.Offset) >= len(data) && syntax.Error() == "unexpected end of JSON input" {
			return fmt.Errorf("line %d: the JSON is truncated", line)
		}
		return fmt.Errorf("line %d: bad JSON: %w", line, syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := "the document"
		if wrong.Field != "" {
			field = Plain(fieldStart.ReplaceAllStringFunc(wrong.Field, strings.ToLower))
		}
		return fmt.Errorf("line %d: %s: want %s, found %s",
			LineAt(data, int(wrong.Offset)-1), field, describe(wrong.Type), Plain(wrong.Value))
	}
	return err
}

// ParseJSON parses a document that is an object.
func ParseJSON(data []byte) (Value, error) {
	if err := UnmarshalJSON(data, &struct{}{}); err != nil {
		return Value{}, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open, line, counted := []*yaml.Node{{}}, 1, int64(0)
	for len(open) > 1 || len(open[0].Content) == 0 {
		token, err := decoder.Token()
		if err != nil {
			return Value{}, err
		}
		line += bytes.Count(data[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		parent, node := open[len(open)-1], &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = "!!null"
		default:
			node.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, node)
	}
	return valueOf(open[0].Content[0], ""), nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Uint32, reflect.Uint64:
		return "a whole number that is not negative"
	default:
		return "a whole number"
	}
}
