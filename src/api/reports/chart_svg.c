/*
 * chart_svg.c
 *	  Load over time, as an SVG document.
 *
 * It is all ASCII, so it reads the same in any encoding, and has no style sheet
 * and no ids, which would reach into a page that includes it.
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/reports/chart_model.h"
#include "util/compat.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_chart_svg);

/* Lengths are in pixels. */
#define COLUMNS 336 /* a week by half hours */
#define COLUMN_WIDTH 2
#define PLOT_WIDTH (COLUMNS * COLUMN_WIDTH)
#define MARGIN 16
#define HEADER_HEIGHT 78
#define CHARACTER_WIDTH 7.3 /* of a monospace font at 12 pixels */
#define PERCENTAGE_WIDTH 40
#define TALL_ROW 40
#define SHORT_ROW 16
#define MAX_TALL_ROWS 16

/* From the back to the front; each is drawn up from the foot of the bar. */
typedef enum Layer
{
	LAYER_CAPACITY,
	LAYER_MAINTENANCE,
	LAYER_USED,
	LAYER_EXCEEDED,
	LAYER_COUNT
} Layer;

static const char *const layer_names[LAYER_COUNT] = {"free", "maintenance", "used", "over capacity"};
static const char *const layer_colours[LAYER_COUNT] = {"#e8ecf1", "#e9b44c", "#2f6fb3", "#c62828"};

typedef struct Canvas
{
	StringInfoData svg;
	const Picture *picture;
	int left; /* of the plot */
	int bottom;
	int row_height;
} Canvas;

static void
append_escaped(StringInfo svg, const char *text)
{
	for (const unsigned char *at = (const unsigned char *) text; *at != '\0'; at += pg_utf_mblen(at))
	{
		if (IS_HIGHBIT_SET(*at) || strchr("<>&\"'", *at) != NULL)
			appendStringInfo(svg, "&#%u;", utf8_to_unicode(at));
		else
			appendStringInfoChar(svg, (char) *at);
	}
}

static void
draw_text(Canvas *canvas, int x, int y, const char *attributes, const char *text)
{
	appendStringInfo(&canvas->svg, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
	append_escaped(&canvas->svg, text);
	appendStringInfoString(&canvas->svg, "</text>\n");
}

static int
text_width(size_t characters)
{
	return (int) ceil((double) characters * CHARACTER_WIDTH);
}

static double
layer_share(Layer layer, Load load)
{
	if (layer == LAYER_CAPACITY)
		return load.has_capacity;
	if (layer == LAYER_MAINTENANCE)
		return load.blocked > 0 ? load.used + load.blocked : 0;
	return layer == LAYER_USED ? load.used : (double) load.exceeded;
}

/* An outline with a corner wherever the height changes.  Whatever is there is at least a pixel high. */
static void
draw_layer(Canvas *canvas, const Bar *bar, Layer layer, int foot, int full_height)
{
	int columns = canvas->picture->column_count;
	bool begun = false;
	int height = 0;

	for (int i = 0; i <= columns; i++)
	{
		double share = i < columns ? layer_share(layer, bar->columns[i]) : 0;
		int next = share > 0 ? Max((int) lround(share * full_height), 1) : 0;
		int x = canvas->left + i * PLOT_WIDTH / columns;

		if (next == height)
			continue;
		if (begun)
			appendStringInfo(&canvas->svg, "H%dV%d", x, foot - next);
		else
			appendStringInfo(
				&canvas->svg, "<path fill=\"%s\" d=\"M%d %dV%d", layer_colours[layer], x, foot, foot - next);
		begun = true;
		height = next;
	}
	if (begun)
		appendStringInfoString(&canvas->svg, "Z\"/>\n");
}

static void
draw_bar(Canvas *canvas, const Bar *bar, int top)
{
	int height = canvas->row_height * 7 / 8;
	int baseline = top + height / 2 + 4;

	draw_text(canvas, MARGIN, baseline, "", bar->instance.text);
	draw_text(canvas, canvas->left - 8, baseline, " text-anchor=\"end\" fill=\"#667085\"", bar->dimension.text);
	for (Layer layer = 0; layer < LAYER_COUNT; layer++)
		draw_layer(canvas, bar, layer, top + height, height);
	draw_text(canvas,
			  canvas->left + PLOT_WIDTH + PERCENTAGE_WIDTH,
			  baseline,
			  " text-anchor=\"end\"",
			  load_percentage(bar->overall));
}

/* A long chart has labels at both ends. */
static void
draw_axis(Canvas *canvas)
{
	List *ticks = picture_ticks(canvas->picture, (int) (PLOT_WIDTH / CHARACTER_WIDTH));

	foreach_ptr (const Tick, tick, ticks)
	{
		int x = canvas->left + (int) lround(tick->position * PLOT_WIDTH);

		appendStringInfo(&canvas->svg,
						 "<path stroke=\"#1d2939\" stroke-opacity=\"0.2\" d=\"M%d.5 %dV%d\"/>\n",
						 x,
						 HEADER_HEIGHT - 4,
						 canvas->bottom);
		draw_text(canvas, x, HEADER_HEIGHT - 8, " text-anchor=\"middle\"", tick->label.text);
		if (canvas->row_height == SHORT_ROW)
			draw_text(canvas, x, canvas->bottom + 14, " text-anchor=\"middle\"", tick->label.text);
	}
}

static void
draw_header(Canvas *canvas)
{
	int width = canvas->left + PLOT_WIDTH + PERCENTAGE_WIDTH + MARGIN;
	int height = canvas->bottom + MARGIN + (canvas->row_height == SHORT_ROW ? SHORT_ROW : 0);
	int x = MARGIN;

	appendStringInfo(&canvas->svg,
					 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\""
					 " role=\"img\" font-family=\"monospace\" font-size=\"12\" fill=\"#1d2939\">\n<title>",
					 width,
					 height,
					 width,
					 height);
	append_escaped(&canvas->svg, canvas->picture->title);
	appendStringInfoString(&canvas->svg, "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
	draw_text(canvas, MARGIN, 24, " font-weight=\"bold\"", canvas->picture->title);
	for (Layer layer = 0; layer < LAYER_COUNT; layer++)
	{
		appendStringInfo(&canvas->svg,
						 "<rect x=\"%d\" y=\"35\" width=\"10\" height=\"10\" fill=\"%s\"/>\n",
						 x,
						 layer_colours[layer]);
		draw_text(canvas, x + 15, 44, "", layer_names[layer]);
		x += text_width(strlen(layer_names[layer])) + 32;
	}
}

/* (during, dimension, cluster, instance) */
Datum
resched_chart_svg(PG_FUNCTION_ARGS)
{
	Picture picture = picture_from_arguments(fcinfo, COLUMNS);
	int count = list_length(picture.bars);
	Canvas canvas = {.picture = &picture,
					 .left = MARGIN + text_width(picture.instance_width + picture.dimension_width + 3),
					 .row_height = count <= MAX_TALL_ROWS ? TALL_ROW : SHORT_ROW};

	canvas.bottom = HEADER_HEIGHT + count * canvas.row_height;
	initStringInfo(&canvas.svg);
	draw_header(&canvas);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		draw_bar(&canvas, list_nth(picture.bars, i), HEADER_HEIGHT + i * canvas.row_height);
	}
	draw_axis(&canvas);
	appendStringInfoString(&canvas.svg, "</svg>");
	PG_RETURN_TEXT_P(cstring_to_text_with_len(canvas.svg.data, canvas.svg.len));
}
