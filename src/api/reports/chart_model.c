/*
 * chart_model.c
 *	  What a chart shows, whether it is drawn as text or as SVG.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "algo/timeline/utilization.h"
#include "api/common/args.h"
#include "api/common/steps.h"
#include "api/reports/chart_model.h"
#include "api/reports/report.h"

#define MAX_LABEL_WIDTH 48
#define ELLIPSIS "..."

typedef struct Painter
{
	Picture *picture;
	const char *dimension; /* NULL for each instance's busiest */
	bool dimension_found;
	Instant *bounds;
	MemoryContext memory;
} Painter;

/* The dimension that a bar shows, as an index among those that the instance has. */
typedef struct Busiest
{
	int count;
	int index;
	Load load;
} Busiest;

typedef struct TickScale
{
	Interval step;
	const char *format; /* for to_char; no shorter than what it gives */
} TickScale;

static const TickScale tick_scales[] = {
	{{.time = USECS_PER_SEC}, "HH24:MI:SS"},
	{{.time = 10 * USECS_PER_SEC}, "HH24:MI:SS"},
	{{.time = USECS_PER_MINUTE}, "HH24:MI"},
	{{.time = 5 * USECS_PER_MINUTE}, "HH24:MI"},
	{{.time = 15 * USECS_PER_MINUTE}, "HH24:MI"},
	{{.time = USECS_PER_HOUR}, "HH24:MI"},
	{{.time = 2 * USECS_PER_HOUR}, "HH24:MI"},
	{{.time = 3 * USECS_PER_HOUR}, "HH24:MI"},
	{{.time = 6 * USECS_PER_HOUR}, "HH24:MI"},
	{{.time = 12 * USECS_PER_HOUR}, "Dy HH24:MI"},
	{{.day = 1}, "Mon DD"},
	{{.day = 2}, "Mon DD"},
	{{.day = 7}, "Mon DD"},
	{{.day = 14}, "Mon DD"},
	{{.month = 1}, "YYYY-MM"},
	{{.month = 3}, "YYYY-MM"},
	{{.month = 12}, "YYYY"},
	{{.month = 60}, "YYYY"},
	{{.month = 600}, "YYYY"},
};

/* Controls, line separators, what reverses the direction of text, and what XML forbids. */
static bool
is_harmful(pg_wchar c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
		   (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

/* A SQL_ASCII database may hold any bytes, so each character is checked. */
static Label
label_of(const char *name)
{
	const char *at = GetDatabaseEncoding() == PG_SQL_ASCII ? name : pg_server_to_any(name, (int) strlen(name), PG_UTF8);
	const char *end = at + strlen(at);
	StringInfoData text;
	int width = 0;

	initStringInfo(&text);
	while (at < end && width < MAX_LABEL_WIDTH)
	{
		int length = pg_encoding_verifymbchar(PG_UTF8, at, (int) (end - at));
		bool shown = length > 0 && !is_harmful(utf8_to_unicode((const unsigned char *) at));

		appendBinaryStringInfo(&text, shown ? at : "?", shown ? length : 1);
		width += shown ? pg_encoding_dsplen(PG_UTF8, at) : 1;
		at += Max(length, 1);
	}
	if (at < end)
		return (Label){psprintf("%s" ELLIPSIS, text.data), width + (int) strlen(ELLIPSIS)};
	return (Label){pstrdup(text.data), width};
}

static Label
label_kept(const Painter *painter, const char *name, int *widest)
{
	Label label = label_of(name);

	*widest = Max(*widest, label.width);
	return (Label){MemoryContextStrdup(painter->memory, label.text), label.width};
}

static Load
load_of(const UsageTotals *totals)
{
	double used = Min(area_share(totals->used, totals->capacity), 1);
	double blocked = Min(area_share(totals->blocked, totals->capacity), 1 - used);

	return (Load){(float) used, (float) blocked, !area_is_zero(totals->capacity), totals->exceeded};
}

/* An excess is never hidden.  Otherwise use decides, then maintenance. */
static bool
is_busier(Load a, Load b)
{
	if (a.exceeded != b.exceeded)
		return a.exceeded;
	if (a.has_capacity != b.has_capacity)
		return a.has_capacity;
	return a.used != b.used ? a.used > b.used : a.blocked > b.blocked;
}

static void
find_busiest(int step, const UsageTotals *by_dimension, void *state)
{
	Busiest *busiest = state;

	for (int i = 0; i < busiest->count; i++)
		if (i == 0 || is_busier(load_of(&by_dimension[i]), busiest->load))
			*busiest = (Busiest){busiest->count, i, load_of(&by_dimension[i])};
}

static void
fill_column(int step, const UsageTotals *by_dimension, void *state)
{
	((Load *) state)[step] = load_of(by_dimension);
}

/* The instance's dimensions that the chart may show. */
static int *
eligible_dimensions(const Painter *painter, const Timeline *timeline, int *count)
{
	int *dimensions = usage_dimensions(timeline, painter->picture->span, count);
	int kept = 0;

	for (int i = 0; i < *count; i++)
		if (painter->dimension == NULL ||
			strcmp(painter->dimension, dimension_name(timeline->dimensions, dimensions[i])) == 0)
			dimensions[kept++] = dimensions[i];
	*count = kept;
	return dimensions;
}

static void
add_bar(const KeyTimeline *kt, void *state)
{
	Painter *painter = state;
	Picture *picture = painter->picture;
	const Timeline *timeline = &kt->timeline;
	Bar *bar = MemoryContextAllocZero(painter->memory, sizeof(Bar));
	Busiest busiest = {0};
	const int *dimensions = eligible_dimensions(painter, timeline, &busiest.count);
	const char *shown = "";
	MemoryContext scratch;

	bar->columns = MemoryContextAllocZero(painter->memory, picture->column_count * sizeof(Load));
	if (busiest.count > 0)
	{
		Instant whole[] = {picture->span.start, picture->span.end};

		usage_by_step(timeline, &(UsageGrid){dimensions, busiest.count, whole, 1}, find_busiest, &busiest);
		usage_by_step(timeline,
					  &(UsageGrid){&dimensions[busiest.index], 1, painter->bounds, picture->column_count},
					  fill_column,
					  bar->columns);
		shown = dimension_name(timeline->dimensions, dimensions[busiest.index]);
		painter->dimension_found = true;
	}
	bar->overall = busiest.load;
	bar->instance = label_kept(painter, TextDatumGetCString(kt->key[0]), &picture->instance_width);
	bar->dimension = label_kept(painter, shown, &picture->dimension_width);

	scratch = MemoryContextSwitchTo(painter->memory);
	picture->bars = lappend(picture->bars, bar);
	MemoryContextSwitchTo(scratch);
}

static char *
dimension_argument(FunctionCallInfo fcinfo, int position)
{
	char *name = optional_text_argument(ARG(position));

	for (char *c = name; c != NULL && *c != '\0'; c++)
		*c = dimension_fold(*c);
	return name;
}

Picture
picture_from_arguments(FunctionCallInfo fcinfo, int columns)
{
	Span span = report_window(fcinfo, 0);
	Amount length = (Amount) span.end - span.start;
	Picture picture = {.span = span, .column_count = (int) amount_min(columns, length)};
	Painter painter = {.picture = &picture,
					   .dimension = dimension_argument(fcinfo, 1),
					   .bounds = palloc((columns + 1) * sizeof(Instant)),
					   .memory = CurrentMemoryContext};

	for (int i = 0; i <= picture.column_count; i++)
		painter.bounds[i] = (Instant) (span.start + length * i / picture.column_count);
	report_on_fleet(fcinfo, 2, span, add_bar, &painter);
	if (painter.dimension != NULL && picture.bars != NIL && !painter.dimension_found)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("no instance in the chart has dimension \"%s\" during the window", painter.dimension),
				errhint("Look up the name in resched.capacities, or leave \"dimension\" out."));
	picture.title = psprintf("Load from %s to %s",
							 instant_to_cstring(span.start, TIME_TIMESTAMPTZ),
							 instant_to_cstring(span.end, TIME_TIMESTAMPTZ));
	return picture;
}

static List *
ticks_on_scale(Span span, const TickScale *scale)
{
	/* From just before the start, so that every inner bound is round and the start can be one. */
	Steps steps = calendar_steps(
		(Span){Max(span.start - 1, MIN_TIMESTAMP), span.end}, &scale->step, (NullableDatum){.isnull = true});
	List *ticks = NIL;

	for (int i = 1; i < steps.count; i++)
	{
		Tick *tick = palloc(sizeof(Tick));
		Datum time = DirectFunctionCall2(
			timestamptz_to_char, TimestampTzGetDatum(steps.bounds[i]), CStringGetTextDatum(scale->format));

		tick->position = (double) ((Amount) steps.bounds[i] - span.start) / (double) ((Amount) span.end - span.start);
		tick->label = label_of(TextDatumGetCString(time));
		ticks = lappend(ticks, tick);
	}
	return ticks;
}

List *
picture_ticks(const Picture *picture, int characters)
{
	for (const TickScale *scale = tick_scales; scale < tick_scales + lengthof(tick_scales); scale++)
		if (steps_estimate(picture->span, &scale->step) * (double) (strlen(scale->format) + 1) <= characters)
			return ticks_on_scale(picture->span, scale);
	return NIL;
}

char *
load_percentage(Load load)
{
	return load.has_capacity ? psprintf("%.0f%%", load.used * 100.0) : pstrdup("-");
}
