// Package docs has only the tests of the manual.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "../*.md", "../python/*.md", "../examples/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	if texts["../README.md"] == "" {
		t.Fatal("the README is missing")
	}
	return texts
}

// plain drops indentation and blank lines.
func plain(code string) string {
	var lines []string
	for line := range strings.Lines(code) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

var fence = regexp.MustCompile("(?ms)^(?:<!-- from: (\\S+) -->\n)?```(\\w*)\n(.*?)^```$")

// Code in the manual is quoted from files that are compiled or run, and that a comment names.
func TestCodeIsQuotedFromTestedFiles(t *testing.T) {
	for page, text := range pages(t) {
		for _, match := range fence.FindAllStringSubmatch(text, -1) {
			from, language, code := match[1], match[2], match[3]
			if from == "" {
				if language == "go" || language == "python" || language == "cuda" {
					t.Errorf("%s: this code has no <!-- from: FILE --> before it:\n%s", page, code)
				}
				continue
			}
			if source, err := os.ReadFile(filepath.Join("..", from)); err != nil || !strings.Contains(plain(string(source)), plain(code)) {
				t.Errorf("%s: this is not in %s (%v):\n%s", page, from, err, code)
			}
		}
	}
}

var link = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(regexp.MustCompile("`[^`\n]*`").ReplaceAllString(fence.ReplaceAllString(text, ""), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
