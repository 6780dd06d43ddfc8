//! The throughput chart.

use crate::report::{Rate, STOCKD, whole};

const LABEL_WIDTH: usize = 230;
const BAR_WIDTH: f64 = 420.0;
const ROW_HEIGHT: usize = 24;

/// Horizontal bars on one linear scale, grouped by workload, fastest first.
pub fn bars(rates: &[Rate]) -> String {
    let mut rates: Vec<_> = rates.iter().collect();
    rates.sort_by(|a, b| b.workload.cmp(a.workload).then(b.per_second.total_cmp(&a.per_second)));
    let fastest = rates.iter().map(|rate| rate.per_second).fold(1.0, f64::max);

    let (mut body, mut y) = (String::new(), 0);
    for group in rates.chunk_by(|a, b| a.workload == b.workload) {
        y += ROW_HEIGHT + 10;
        body += &format!("<text x='16' y='{y}' font-weight='bold'>Events a second: {}</text>\n", group[0].workload);
        for rate in group {
            y += ROW_HEIGHT;
            let length = (BAR_WIDTH * rate.per_second / fastest).ceil() as usize;
            let colour = if rate.design == STOCKD { "#0969da" } else { "#8c959f" };
            body += &format!("<text x='{}' y='{y}' text-anchor='end'>{}</text>", LABEL_WIDTH - 8, rate.design);
            body += &format!("<rect x='{LABEL_WIDTH}' y='{}' width='{length}' height='17' fill='{colour}'/>", y - 13);
            body += &format!("<text x='{}' y='{y}'>{}</text>\n", LABEL_WIDTH + length + 6, whole(rate.per_second));
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='13' \
         fill='#1f2328'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + ROW_HEIGHT
    )
}
