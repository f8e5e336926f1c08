package lidar

import (
	"math"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/kernel"
	"github.com/atrium-gpu/atrium/sensor"
	"github.com/atrium-gpu/atrium/sensor/internal/plot"
)

// The preview shows the sweep from behind and above, coloured by height, and
// under that its rings and columns as an image, coloured by range.
const (
	previewWidth, viewHeight, stripHeight = 720, 464, 64
	previewHeight                         = viewHeight + stripHeight

	sinView, cosView = 0.76604444, 0.64278761 // looking down by 50°
	surveyed         = 2048                   // points that set the scale
)

// A census sums up some of a sweep's points, in millimetres.
type census struct {
	count, reach         int64
	z, zSquared, deepest int64
}

// A framing says how much the preview shows.
type framing struct {
	pixels    float32 // in a metre
	spacing   float32 // of the circles, in metres
	low, high float32 // the heights at the ends of the palette
}

type preview struct {
	census  []census
	framing []framing
	nearest []uint32 // for each pixel, closeness to the viewer and then a colour
	image   []uint8
}

func newPreview(b *sensor.Base) *preview {
	return &preview{
		sensor.Scratch[census](b, 1), sensor.Scratch[framing](b, 1),
		sensor.Scratch[uint32](b, previewWidth*viewHeight), sensor.Results[uint8](b, 3*previewWidth*previewHeight),
	}
}

func (v *preview) launch(f *atrium.Flow, points []Point, columns int) error {
	if err := launchSurvey(f, min(len(points), surveyed), points, v.census); err != nil {
		return err
	}
	if err := launchFit(f, 1, v.census, v.framing); err != nil {
		return err
	}
	if err := launchScatter(f, len(points), points, v.framing, v.nearest); err != nil {
		return err
	}
	return launchDraw(f, previewWidth*previewHeight, points, columns, v.framing, v.nearest, v.image)
}

//atrium:kernel
func survey(t kernel.Thread, points []Point, sums []census) {
	p := points[uint64(uint32(t.Index())*0x9e3779b9)*uint64(len(points))>>32]
	if !kernel.IsFinite(p.X) {
		return
	}
	z := int64(kernel.Clamp(p.Z, -1e4, 1e4) * 1000)
	c := &sums[0]
	kernel.AtomicAdd(&c.count, 1)
	kernel.AtomicAdd(&c.reach, int64(kernel.Sqrt(p.X*p.X+p.Y*p.Y)*1000))
	kernel.AtomicAdd(&c.z, z)
	kernel.AtomicAdd(&c.zSquared, z*z)
	kernel.AtomicMax(&c.deepest, -z)
}

// fit chooses the framing, and clears the census for the next sweep.
//
//atrium:kernel
func fit(_ kernel.Thread, sums []census, out []framing) {
	c := sums[0]
	sums[0] = census{}
	n := float32(max(c.count, 1))
	radius := kernel.Max(2.2*float32(c.reach)/n/1000, 1)
	// The scale moves in steps, so that it holds still from sweep to sweep.
	radius = kernel.Exp(kernel.Ceil(kernel.Log(radius)*5) / 5)
	spacing := float32(1)
	for i := 0; spacing*5 < radius; i++ {
		if spacing *= 2; i%3 == 1 {
			spacing *= 1.25
		}
	}
	mean := float32(c.z) / n
	deviation := kernel.Sqrt(kernel.Max(float32(c.zSquared)/n-mean*mean, 0))
	low := -float32(c.deepest) / 1000
	out[0] = framing{previewWidth / 2 / radius, spacing, low, kernel.Max((mean+2.2*deviation)/1000, low+0.5)}
}

//atrium:kernel
func scatter(t kernel.Thread, points []Point, fitted []framing, nearest []uint32) {
	p, f := points[t.Index()], fitted[0]
	height := p.Z - f.low
	x := previewWidth/2 - p.Y*f.pixels
	y := viewHeight*0.56 - (p.X*sinView+height*cosView)*f.pixels
	if !(x >= 0 && x < previewWidth-1 && y >= 0 && y < viewHeight-1) {
		return
	}
	closeness := kernel.Clamp(1<<19+(height*sinView-p.X*cosView)*f.pixels*64, 1, 1<<20)
	key := uint32(closeness)<<8 | uint32(255*kernel.Clamp(height/(f.high-f.low), 0, 1))
	pixel := int32(y)*previewWidth + int32(x)
	kernel.AtomicMax(&nearest[pixel], key)
	if len(points) < 100_000 {
		kernel.AtomicMax(&nearest[pixel+1], key)
		kernel.AtomicMax(&nearest[pixel+previewWidth], key)
		kernel.AtomicMax(&nearest[pixel+previewWidth+1], key)
	}
}

// draw paints the picture, and clears nearest for the next sweep.
//
//atrium:kernel
func draw(t kernel.Thread, points []Point, columns int, fitted []framing, nearest []uint32, image []uint8) {
	pixel, f := int32(t.Index()), fitted[0]
	x, y := pixel%previewWidth, pixel/previewWidth
	color := plot.Background
	if y >= viewHeight {
		// Column 0 is in the middle.
		ring := int(previewHeight-1-y) * (len(points) / columns) / stripHeight
		p := points[ring*columns+int((x+previewWidth/2)%previewWidth)*columns/previewWidth]
		if distance := (kernel.Vec3{X: p.X, Y: p.Y, Z: p.Z}).Length(); kernel.IsFinite(distance) {
			color = plot.Ocean().At(1.15 - 1.15*kernel.Sqrt(distance*f.pixels/previewWidth))
		}
		color.Store(image, t.Index())
		return
	}
	right, ahead := float32(x)+0.5-previewWidth/2, (viewHeight*0.56-float32(y)-0.5)/sinView
	radius, step := kernel.Sqrt(right*right+ahead*ahead), f.spacing*f.pixels
	circle := kernel.Round(radius / step)
	if off := kernel.Abs(radius - circle*step); off < 1.2 {
		color = color.Mix(plot.Line, uint32(256*(1-off/1.2)))
	}
	if key := nearest[pixel]; key != 0 {
		color, nearest[pixel] = plot.Rainbow().At(float32(key&255)/math.MaxUint8), 0
	}
	arrow := ahead > -6 && kernel.Abs(right) < (10-ahead)/3
	label := kernel.Ceil(right / step)
	if arrow || label > 0 && label*step < previewWidth/2 &&
		plot.Metres(uint32(label*f.spacing)).Covers(int32(right-label*step)-1, int32(-ahead*sinView+plot.CharHeight/2+1)-1) {
		color = plot.Ink
	}
	color.Store(image, t.Index())
}
