package service

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/display"
	pb "github.com/atrium-gpu/atrium/internal/runtime/control/controlpb"
	"github.com/atrium-gpu/atrium/internal/sim/service/simpb"
	"github.com/atrium-gpu/atrium/internal/testing/servertest"
)

// fitsTheWidth is true when neither the page nor any part of it can scroll sideways.
const fitsTheWidth = `document.documentElement.scrollWidth <= innerWidth &&
	[...document.querySelectorAll('main *')].every(e => e.scrollWidth <= e.clientWidth + 1 || ['visible', 'hidden', 'clip'].includes(getComputedStyle(e).overflowX))`

// card is a script for the text of a sensor's card.
func card(sensor string) string { return canvas(sensor) + ".closest('.card').innerText" }

func (b *browser) press(key string) {
	b.t.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", object{"type": kind, "key": key}, nil)
	}
}

// pinch spreads two fingers about the middle of an element.
func (b *browser) pinch(element string) {
	b.t.Helper()
	box := b.eval("(r => [r.x + r.width/2, r.y + r.height/2])(%s.getBoundingClientRect())", element).([]any)
	for i, kind := range []string{"touchStart", "touchMove"} {
		x, y, apart := box[0].(float64), box[1].(float64), float64(20+40*i)
		b.call("Input.dispatchTouchEvent", object{"type": kind, "touchPoints": []object{{"id": 1, "x": x - apart, "y": y}, {"id": 2, "x": x + apart, "y": y}}}, nil)
	}
	b.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}}, nil)
}

func TestThePageSaysWhatIsNotCurrent(t *testing.T) {
	b := openBrowser(t)
	s := startOn(t, servertest.Start(t, "cpu"), Config{}, defaultLimits())
	s.scene("yard", ros, lockStep, yard()...)
	s.sensor("eye", "yard", `{type: camera, width: 8, height: 8, produce: [depth, normals]}`)
	s.sensor("roof", "yard", `{type: lidar, model: vlp16, columns: 900}`)
	s.advance("yard", 0)
	maker := s.server.Open(t)
	publishFrame(t, maker, "rig")
	b.call("Page.navigate", object{"url": s.url}, nil)

	t.Log("a small depth image is a picture with a scale, and its button keeps the focus")
	b.until(`/camera · frame 0 · .*(now|ago)[^]*8 × 8 · [\d.]+\s*[\d.]+ m/.test(%s) && !%s.classList.contains('cloud')`, card("eye"), canvas("eye"))
	b.eval("window.pressed = [...document.querySelectorAll('button')].find(b => b.textContent === 'normals'); pressed.focus(); pressed.click()")
	b.until("%s.dataset.output === 'normals' && document.activeElement === pressed && pressed.ariaPressed === 'true'", canvas("eye"))

	t.Log("a pinch zooms a cloud")
	b.until("%s > 20", colours("roof"))
	b.eval("window.before = %s.toDataURL()", canvas("roof"))
	b.pinch(canvas("roof"))
	b.until("window.before !== %s.toDataURL()", canvas("roof"))

	t.Log("a frame that cannot be fetched does not show as the last one")
	b.eval("window.plain = fetch; fetch = (url, o) => url.includes('output?') ? Promise.reject(new Error('refused')) : plain(url, o)")
	s.advance("yard", 100e6)
	b.until("/frame 1 · [^]*could not be fetched: refused/.test(%s) && %s === 1", card("roof"), colours("roof"))
	b.eval("fetch = plain")
	b.until("%s > 20", colours("roof"))

	t.Log("the cpu device has been busy")
	s.server.Await(t, "a client has device time", func(r *pb.Report) bool { return r.Clients[0].DeviceNanos > 0 })

	t.Log("a sensor that is replaced takes its picture and its buttons along")
	must(s.DeleteSensor(s.ctx, &simpb.DeleteSensorRequest{Name: "eye"}))(t)
	s.sensor("eye", "yard", `{type: thermal, width: 12, height: 6}`)
	b.until("/thermal · no frame yet/.test(%[1]s) && !/normals|8 × 8/.test(%[1]s) && %[2]s === 1", card("eye"), colours("eye"))

	t.Log("a frame whose publisher has gone says so")
	b.until("/frame 0 · /.test(%[1]s) && !/has ended/.test(%[1]s)", card("rig"))
	maker.Close()
	b.until("/has ended/.test(%s)", card("rig"))

	t.Log("a paused server's figures go, wherever the page is scrolled")
	b.resize(800, 400)
	b.eval("scrollTo(0, 1e6)")
	servertest.Stop(t, s.server.Pid())
	defer syscall.Kill(s.server.Pid(), syscall.SIGCONT) //nolint:errcheck // it may have been resumed
	b.until(`(bar => /is \d+ s old/.test(bar.innerText) && bar.getBoundingClientRect().top === 0)(document.getElementById('stale')) && !/healthy|Busy, over/.test(document.body.innerText)`)
	must(0, syscall.Kill(s.server.Pid(), syscall.SIGCONT))(t)
	b.until("document.getElementById('stale').hidden && /healthy/.test(document.body.innerText)")
}

func TestThePageSearchesThousandsOfNames(t *testing.T) {
	b := openBrowser(t)
	s := startOn(t, servertest.Start(t, "cpu"), Config{}, defaultLimits())
	c := s.server.OpenWith(t, atrium.Options{Name: "loader"})
	prefix, sizeOf := strings.Repeat("checkpoints-", 8), func(i int) int { return 4 * (1 + i*7%1999) }
	for i := range 2000 {
		buffer := must(atrium.Make[byte](c, sizeOf(i)))(t)
		must(0, c.Publish(fmt.Sprint(prefix, i), buffer, atrium.Describe(atrium.Array{DType: "float32", Shape: []int64{int64(sizeOf(i) / 4)}})))(t)
		buffer.Release()
	}
	must(0, c.Publish("largest", must(atrium.Make[byte](c, 1280<<10))(t)))(t)
	b.call("Page.navigate", object{"url": s.url}, nil)
	const rows = "[...document.querySelectorAll('#graph > details > summary')].map(r => r.innerText.replace(/\\s+/g, ' '))"
	b.until("(rows => rows.length === 50 && /^loader client/.test(rows[0]) && rows[1].includes(%q))(%s)", display.Bytes(1280<<10), rows)

	b.eval("search.focus(); search.value = 's-1234'; search.dispatchEvent(new Event('input'))")
	want := fmt.Sprintf("%s1234 name · float32 [%d] · read-only %s cpu at 0x", prefix, sizeOf(1234)/4, display.Bytes(sizeOf(1234)))
	b.until("(rows => rows.length === 1 && rows[0].startsWith(%q))(%s)", want, rows)
	b.eval("window.row = document.querySelector('#graph summary'); row.focus(); row.click()")
	b.until("document.querySelector('#graph details details').innerText.includes(%q)", display.Bytes(sizeOf(1234)))
	must(0, c.Remove("largest"))(t)
	b.until("/2,000 names/.test(summary.innerText) && /1 of 2,00[0-3] match/.test(document.body.innerText) && document.activeElement === row && row.parentNode.open")
	b.resize(320, 1600)
	b.until(fitsTheWidth)
	b.screenshot("names")
}
