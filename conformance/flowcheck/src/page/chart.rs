//! A chart with linear axes, as inline SVG.

use std::fmt::{self, Display};

use super::{Escaped, Tone};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 236.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 28.0;
const BOTTOM: f64 = HEIGHT - 40.0;

/// How a series gets from one point to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Line,
    /// Each value holds until the next point.
    Step,
}

#[derive(Debug)]
enum Marks {
    Series(Shape, Vec<(f64, f64)>),
    Spans(Vec<(f64, f64)>),
    Marker(f64),
}

#[derive(Debug)]
struct Layer {
    label: String,
    tone: Tone,
    marks: Marks,
}

/// Layers are drawn in the order they are added, and each has an entry in the legend. The axes
/// fit the data, and the vertical one starts at 0.
#[derive(Debug)]
pub struct Chart {
    x_label: String,
    y_label: String,
    x_names: Vec<String>,
    layers: Vec<Layer>,
}

impl Chart {
    pub fn new(x_label: &str, y_label: &str) -> Self {
        Self {
            x_label: x_label.to_owned(),
            y_label: y_label.to_owned(),
            x_names: Vec::new(),
            layers: Vec::new(),
        }
    }

    /// Makes x a row of names, which stand at 0, 1, 2 and so on.
    pub fn name_ticks(&mut self, names: &[String]) {
        self.x_names = names.to_vec();
    }

    /// Points in order of x. A y that is not finite breaks the line.
    pub fn series(
        &mut self,
        label: &str,
        tone: Tone,
        shape: Shape,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) {
        self.add(label, tone, Marks::Series(shape, Vec::from_iter(points)));
    }

    /// Shades ranges of x. With none, it adds nothing to the legend.
    pub fn spans(&mut self, label: &str, tone: Tone, spans: impl IntoIterator<Item = (f64, f64)>) {
        let spans = Vec::from_iter(spans);
        if !spans.is_empty() {
            self.add(label, tone, Marks::Spans(spans));
        }
    }

    /// A vertical line at x.
    pub fn marker(&mut self, label: &str, tone: Tone, x: f64) {
        self.add(label, tone, Marks::Marker(x));
    }

    fn add(&mut self, label: &str, tone: Tone, marks: Marks) {
        let label = label.to_owned();
        self.layers.push(Layer { label, tone, marks });
    }

    fn axes(&self) -> (Axis, Axis) {
        let mut xs = Vec::from_iter((0..self.x_names.len()).map(|place| place as f64));
        let mut ys = vec![0.0];
        for layer in &self.layers {
            match &layer.marks {
                Marks::Series(_, points) => {
                    xs.extend(points.iter().map(|&(x, _)| x));
                    ys.extend(points.iter().map(|&(_, y)| y));
                }
                Marks::Spans(spans) => xs.extend(spans.iter().flat_map(|&(from, to)| [from, to])),
                Marks::Marker(x) => xs.push(*x),
            }
        }
        let mut y = Axis::fit(&ys, 4.0, (BOTTOM, TOP));
        y.high = (y.high / y.step).ceil() * y.step;
        (Axis::fit(&xs, 8.0, (LEFT, RIGHT)), y)
    }

    fn grid(&self, f: &mut fmt::Formatter<'_>, x: &Axis, y: &Axis) -> fmt::Result {
        let mut text = |x: f64, y: f64, anchor: &str, text: &str| {
            let text = Escaped(text);
            write!(
                f,
                r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{text}</text>"#
            )
        };
        text(0.0, 12.0, "start", &self.y_label)?;
        text(RIGHT, HEIGHT - 4.0, "end", &self.x_label)?;
        for (place, name) in self.x_names.iter().enumerate() {
            text(x.place(place as f64), BOTTOM + 18.0, "middle", name)?;
        }
        for tick in x.ticks().filter(|_| self.x_names.is_empty()) {
            text(x.place(tick), BOTTOM + 18.0, "middle", &x.label(tick))?;
        }
        for tick in y.ticks() {
            text(LEFT - 8.0, y.place(tick) + 4.0, "end", &y.label(tick))?;
        }
        f.write_str(r#"<path class="grid" d=""#)?;
        for tick in y.ticks() {
            write!(f, "M{LEFT} {:.1}H{RIGHT}", y.place(tick))?;
        }
        f.write_str(r#""/>"#)
    }
}

impl Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (x, y) = self.axes();
        write!(
            f,
            r#"<figure><div class="wide"><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{} against {}">"#,
            Escaped(&self.y_label),
            Escaped(&self.x_label),
        )?;
        self.grid(f, &x, &y)?;
        for layer in &self.layers {
            write!(f, r#"<path class="{}" d=""#, layer.class())?;
            layer.marks.path(f, &x, &y)?;
            write!(f, r#""><title>{}</title></path>"#, Escaped(&layer.label))?;
        }
        f.write_str("</svg></div><figcaption>")?;
        for layer in &self.layers {
            let (class, label) = (layer.class(), Escaped(&layer.label));
            write!(f, r#"<span><i class="{class}"></i>{label}</span>"#)?;
        }
        f.write_str("</figcaption></figure>")
    }
}

impl Layer {
    fn class(&self) -> String {
        let kind = match self.marks {
            Marks::Series(..) => "series",
            Marks::Spans(_) => "span",
            Marks::Marker(_) => "marker",
        };
        format!("{kind} {}", self.tone)
    }
}

impl Marks {
    fn path(&self, f: &mut fmt::Formatter<'_>, x: &Axis, y: &Axis) -> fmt::Result {
        match self {
            Self::Series(shape, points) => {
                let mut drawing = false;
                for &(at, value) in points {
                    let (px, py) = (x.place(at), y.place(value));
                    match (drawing, value.is_finite(), shape) {
                        (false, true, _) => write!(f, "M{px:.1} {py:.1}")?,
                        (true, true, Shape::Line) => write!(f, "L{px:.1} {py:.1}")?,
                        (true, true, Shape::Step) => write!(f, "H{px:.1}V{py:.1}")?,
                        (true, false, Shape::Step) => write!(f, "H{px:.1}")?,
                        (_, false, _) => {}
                    }
                    drawing = value.is_finite();
                }
                Ok(())
            }
            Self::Spans(spans) => spans.iter().try_for_each(|&(from, to)| {
                let left = x.place(from);
                let right = x.place(to).max(left + 1.0);
                write!(f, "M{left:.1} {TOP}H{right:.1}V{BOTTOM}H{left:.1}z")
            }),
            Self::Marker(at) => write!(f, "M{:.1} {BOTTOM}V{TOP}l-4 -7h8l-4 7", x.place(*at)),
        }
    }
}

struct Axis {
    low: f64,
    high: f64,
    /// Between ticks: 1, 2 or 5 times a power of ten, and whole if the data are.
    step: f64,
    pixels: (f64, f64),
}

impl Axis {
    fn fit(values: &[f64], ticks: f64, pixels: (f64, f64)) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let low = finite().reduce(f64::min).unwrap_or(0.0);
        let high = finite().reduce(f64::max).filter(|&high| high > low);
        let high = high.unwrap_or(low + 1.0);
        let rough = (high - low) / ticks;
        let power = 10_f64.powf(rough.log10().floor());
        let factor = [1.0, 2.0, 5.0].into_iter().find(|n| n * power >= rough);
        let step = factor.unwrap_or(10.0) * power;
        let whole = finite().all(|value| value.fract() == 0.0);
        Self {
            low,
            high,
            step: if whole { step.max(1.0) } else { step },
            pixels,
        }
    }

    fn place(&self, value: f64) -> f64 {
        let (from, to) = self.pixels;
        from + (value - self.low) / (self.high - self.low) * (to - from)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let first = (self.low / self.step).ceil();
        (0..12)
            .map(move |n| (first + f64::from(n)) * self.step)
            .take_while(|&tick| tick <= self.high + self.step / 1000.0)
    }

    fn label(&self, tick: f64) -> String {
        let (unit, suffix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
            .into_iter()
            .find(|&(unit, _)| self.step >= unit && tick != 0.0)
            .unwrap_or((1.0, ""));
        let decimals = (0..9_u8).find(|&n| self.step * 10_f64.powi(n.into()) > 0.99);
        format!("{:.*}{suffix}", decimals.unwrap_or(9).into(), tick / unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64]) -> Vec<String> {
        let axis = Axis::fit(values, 4.0, (0.0, 1.0));
        axis.ticks().map(|tick| axis.label(tick)).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(&[0.0, 0.35]), ["0.0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels(&[0.0, 65535.0]), ["0", "20k", "40k", "60k"]);
        assert_eq!(labels(&[0.0, 1.0]), ["0", "1"]);
        assert_eq!(labels(&[]), ["0", "1"]);
    }

    #[test]
    fn names_replace_the_numbers_along_x() {
        let mut chart = Chart::new("x", "y");
        chart.name_ticks(&["1", "50", "absent"].map(String::from));
        let svg = chart.to_string();
        assert!(svg.contains(r#"x="498" y="214" text-anchor="middle">50<"#));
        assert_eq!(svg.matches(r#""middle""#).count(), 3);
    }

    #[test]
    fn a_missing_value_breaks_a_step_series() {
        let mut chart = Chart::new("x", "y");
        let points = [(0.0, 0.0), (1.0, f64::NAN), (2.0, 4.0)];
        chart.series("a", Tone::Plain, Shape::Step, points);
        let svg = chart.to_string();
        assert!(svg.contains(r#"d="M56.0 196.0H498.0M940.0 28.0""#), "{svg}");
    }
}
