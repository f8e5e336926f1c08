package text

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Value is a part of a YAML or JSON document that knows its line and field.
// Looking into an absent Value gives another.
type Value struct {
	node  *yaml.Node // nil if absent
	line  int
	field string
}

// ParseYAML parses the first document of data. It takes OpenCV's "%YAML:1.0"
// and indentation by tabs, which YAML forbids.
func ParseYAML(data []byte) (Value, error) {
	if bytes.HasPrefix(data, []byte("%YAML")) {
		data = append([]byte("#"), data...)
	}
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	var document yaml.Node
	if err := yaml.Unmarshal(bytes.ReplaceAll(data, []byte("\t"), []byte("    ")), &document); err != nil {
		return Value{}, explainYAML(data, err)
	}
	if len(document.Content) == 0 {
		return Value{}, errors.New("the file holds only comments")
	}
	return valueOf(document.Content[0], ""), nil
}

var (
	fence       = regexp.MustCompile("(?m)^[ \t]*```")
	tabIndent   = regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`)
	spaceIndent = regexp.MustCompile(`(?m)^ +[^\s#]`)
)

// explainYAML names the usual causes of a syntax error, which the parser does not.
func explainYAML(data []byte, err error) error {
	if at := fence.FindIndex(data); at != nil {
		return fmt.Errorf("line %d: a line cannot begin with ```; remove it", LineAt(data, at[0]))
	}
	cause := Plain(strings.TrimPrefix(err.Error(), "yaml: "))
	if tab, space := tabIndent.FindIndex(data), spaceIndent.FindIndex(data); tab != nil && space != nil {
		return fmt.Errorf("%s; line %d is indented with a tab and line %d with spaces, so use one or the other", cause, LineAt(data, tab[0]), LineAt(data, space[0]))
	}
	return errors.New(cause)
}

func valueOf(node *yaml.Node, field string) Value {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		node = nil
	}
	return Value{node, line, field}
}

// Present reports whether the document has this value.
func (v Value) Present() bool { return v.node != nil }

// Get returns the value of the first of the keys that a mapping has, in any letter case.
func (v Value) Get(keys ...string) Value {
	prefix := v.field
	if prefix != "" {
		prefix += "."
	}
	for _, key := range keys {
		for i := 0; v.node != nil && v.node.Kind == yaml.MappingNode && i+1 < len(v.node.Content); i += 2 {
			if strings.EqualFold(v.node.Content[i].Value, key) {
				return valueOf(v.node.Content[i+1], prefix+key)
			}
		}
	}
	return Value{nil, v.line, prefix + keys[0]}
}

// Errorf returns an error that begins with the value's line and field.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s: %s", v.line, v.field, fmt.Sprintf(format, args...))
}

// Text returns a scalar as it is written, and "" for anything else.
func (v Value) Text() string {
	if v.node == nil {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

// Number returns a finite number.
func (v Value) Number() (float64, error) {
	if v.node == nil {
		return 0, v.Errorf("it is missing")
	}
	n, ok := Finite([]byte(v.Text()))
	if !ok {
		return 0, v.Errorf("%s is not a finite number", Quote(v.Text()))
	}
	return n, nil
}

// Whole returns a whole number from least to most.
func (v Value) Whole(least, most int) (int, error) {
	n, err := v.Number()
	if err == nil && (n < float64(least) || n > float64(most) || n != float64(int(n))) {
		return 0, v.Errorf("%s is not a whole number from %d to %d", v.Text(), least, most)
	}
	return int(n), err
}

// List returns the items of a sequence.
func (v Value) List() ([]Value, error) {
	if v.node == nil {
		return nil, v.Errorf("it is missing")
	} else if v.node.Kind != yaml.SequenceNode {
		return nil, v.Errorf("it is not a list")
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = valueOf(node, fmt.Sprintf("%s[%d]", v.field, i))
	}
	return items, nil
}

// Numbers returns a sequence of finite numbers: count of them, unless count is negative.
func (v Value) Numbers(count int) ([]float64, error) {
	items, err := v.List()
	if err != nil {
		return nil, err
	}
	if count >= 0 && len(items) != count {
		return nil, v.Errorf("want %d numbers, found %d", count, len(items))
	}
	numbers := make([]float64, len(items))
	for i, item := range items {
		if numbers[i], err = item.Number(); err != nil {
			return nil, err
		}
	}
	return numbers, nil
}
