//! A self-contained HTML page: no script, and nothing fetched. All text is escaped here, so
//! callers pass plain strings.

mod chart;

use std::fmt::{self, Display, Write};

pub use chart::{Chart, Shape};

use crate::output;

/// What a colour means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warning,
    Bad,
    /// A reference, such as a limit.
    Plain,
    /// Worth knowing, and no cause for concern.
    Quiet,
    /// The nth of several like series. The colours repeat after six.
    Series(usize),
}

impl Display for Tone {
    /// The tone's CSS class.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Good => f.write_str("good"),
            Self::Warning => f.write_str("warning"),
            Self::Bad => f.write_str("bad"),
            Self::Plain => f.write_str("plain"),
            Self::Quiet => f.write_str("quiet"),
            Self::Series(n) => write!(f, "s{}", n % 6),
        }
    }
}

/// A page, built from the top down. `Display` gives the document.
#[derive(Debug)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            body: String::new(),
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.add(format_args!("<h2>{}</h2>", Escaped(text)));
    }

    pub fn subheading(&mut self, text: &str) {
        self.add(format_args!("<h3>{}</h3>", Escaped(text)));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.add(format_args!("<p>{}</p>", Escaped(text)));
    }

    /// A statement that stands out, led by a word or two in the tone's colour.
    pub fn callout(&mut self, tone: Tone, label: &str, text: &str) {
        let (label, text) = (Escaped(label), Escaped(text));
        self.add(format_args!(
            r#"<p class="callout {tone}"><b>{label}</b> {text}</p>"#
        ));
    }

    /// The page's conclusion, with a line beneath it.
    pub fn headline(&mut self, tone: Tone, conclusion: &str, text: &str) {
        let (conclusion, text) = (Escaped(conclusion), Escaped(text));
        self.add(format_args!(
            r#"<p class="callout headline {tone}"><b>{conclusion}</b> {text}</p>"#
        ));
    }

    /// A callout with its evidence and the next step.
    pub fn argument(
        &mut self,
        tone: Tone,
        label: &str,
        text: &str,
        evidence: &[String],
        next: &str,
    ) {
        let (label, text) = (Escaped(label), Escaped(text));
        self.add(format_args!(
            r#"<div class="callout {tone}"><b>{label}</b> {text}<ul>"#
        ));
        for line in evidence {
            self.add(format_args!("<li>{}", Escaped(line)));
        }
        self.add(format_args!(
            "</ul><strong>Next:</strong> {}</div>",
            Escaped(next)
        ));
    }

    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        self.body.push_str(r#"<div class="wide"><table><tr>"#);
        for name in header {
            self.add(format_args!("<th>{}", Escaped(name)));
        }
        for row in rows {
            self.body.push_str("<tr>");
            for cell in &row {
                self.add(format_args!("<td>{}", Escaped(cell)));
            }
        }
        self.body.push_str("</table></div>\n");
    }

    /// Labelled values, one to a line.
    pub fn facts<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, String)>) {
        self.body.push_str("<dl>");
        for (label, value) in facts {
            self.add(format_args!(
                "<dt>{}<dd>{}",
                Escaped(label),
                Escaped(&value)
            ));
        }
        self.body.push_str("</dl>\n");
    }

    pub fn chart(&mut self, chart: &Chart) {
        self.add(format_args!("{chart}"));
    }

    fn add(&mut self, markup: fmt::Arguments<'_>) {
        writeln!(self.body, "{markup}").expect("writing to a String cannot fail");
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
<main>
<h1>{title}</h1>
{body}</main>
</html>
"#,
            title = Escaped(&self.title),
            style = include_str!("style.css"),
            body = self.body,
        )
    }
}

/// Text that is safe in an element or a quoted attribute, with invisible characters spelled out.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        output::Escaped(self.0)
            .to_string()
            .chars()
            .try_for_each(|c| match c {
                '&' => f.write_str("&amp;"),
                '<' => f.write_str("&lt;"),
                '>' => f.write_str("&gt;"),
                '"' => f.write_str("&quot;"),
                '\'' => f.write_str("&#39;"),
                c => f.write_char(c),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_wherever_it_goes() {
        let text = "<x a=\"'&\u{202e}>";
        let mut chart = Chart::new(text, text);
        chart.series(text, Tone::Series(0), Shape::Line, [(0.0, 1.0), (1.0, 2.0)]);
        chart.spans(text, Tone::Warning, [(0.0, 0.5)]);
        chart.marker(text, Tone::Bad, 0.5);
        let mut page = Page::new(text);
        page.heading(text);
        page.subheading(text);
        page.paragraph(text);
        page.callout(Tone::Good, text, text);
        page.headline(Tone::Good, text, text);
        page.argument(Tone::Bad, text, text, &[text.to_owned()], text);
        page.table(&[text], [vec![text.to_owned()]]);
        page.facts([(text, text.to_owned())]);
        page.chart(&chart);
        let html = page.to_string();
        assert!(!html.contains("<x") && !html.contains('\u{202e}'), "{html}");
        assert!(html.contains("&lt;x a=&quot;&#39;&amp;"));
    }
}
