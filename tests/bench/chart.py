"""The chart of docs/performance.md."""

import math

from measuring import number


def draw_chart(columns, ratios_by_workload):
    def place(ratio):
        return round(250 + 130 * math.log10(max(ratio, 1)))

    height = 70 + len(columns) * (14 + 17 * len(ratios_by_workload))
    shapes = [f'<rect width="860" height="{height}" fill="white"/>']
    title = "How many times less flamefold takes than perf, on a log scale. A red mark is the goal."
    shapes.append(f'<text x="10" y="20" font-weight="bold">{title}</text>')
    for power in range(5):
        x = place(10**power)
        shapes.append(f'<path d="M{x} 32V{height - 28}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x}" y="{height - 12}" text-anchor="middle">{10**power:,}</text>')
    y = 40
    for column, (heading, *_, goal) in enumerate(columns):
        shapes.append(f'<text x="10" y="{y + 11}" font-weight="bold">{heading}</text>')
        for name, ratios in ratios_by_workload.items():
            end, is_judged = place(ratios[column]), name == "pipeline, medium"
            clear = max(end, place(goal)) if is_judged else end
            colour = "#e8772e" if is_judged else "#f3c19b"
            shapes.append(f'<text x="244" y="{y + 11}" text-anchor="end">{name}</text>')
            shapes.append(
                f'<rect x="250" y="{y}" width="{end - 250}" height="14" fill="{colour}"/>'
            )
            if is_judged:
                shapes.append(
                    f'<path d="M{place(goal)} {y - 1}v16" stroke="#a00" stroke-width="2"/>'
                )
            shapes.append(f'<text x="{clear + 5}" y="{y + 11}">{number(ratios[column])}</text>')
            y += 17
        y += 14
    size = f'width="860" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
