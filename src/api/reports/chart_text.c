/*
 * chart_text.c
 *	  Load over time, as lines of text for psql.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/common/args.h"
#include "api/reports/chart_model.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_chart);

#define DEFAULT_CHART_WIDTH 48
#define MAX_CHART_WIDTH 1000
#define LEVELS 8

#define IDLE "."
#define MAINTENANCE "x"
#define EXCEEDED "!"

static const char *const block_levels[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
static const char *const ascii_levels[LEVELS] = {"1", "2", "3", "4", "5", "6", "7", "#"};

/* Blocks only where both ends can take them. */
static const char *const *
levels_for_encoding(void)
{
	int client = pg_get_client_encoding();

	return GetDatabaseEncoding() == PG_UTF8 && (client == PG_UTF8 || client == PG_SQL_ASCII) ? block_levels
																							 : ascii_levels;
}

/* The nearest eighth, except that any use shows, and only a full column looks full. */
static const char *
glyph_of(Load load, const char *const *levels)
{
	int eighths = (int) lround((double) load.used * LEVELS);

	if (load.exceeded)
		return EXCEEDED;
	if (!load.has_capacity)
		return " ";
	if (load.blocked > load.used)
		return MAINTENANCE;
	if (load.used == 0)
		return IDLE;
	return levels[load.used >= 1 ? LEVELS - 1 : Min(Max(eighths, 1), LEVELS - 1) - 1];
}

static void
append_padded(StringInfo chart, Label label, int width)
{
	appendStringInfoString(chart, label.text);
	appendStringInfoSpaces(chart, width - label.width + 1);
}

static void
append_bar(StringInfo chart, const Picture *picture, const Bar *bar, const char *const *levels)
{
	append_padded(chart, bar->instance, picture->instance_width);
	append_padded(chart, bar->dimension, picture->dimension_width);
	appendStringInfoChar(chart, '|');
	for (int i = 0; i < picture->column_count; i++)
		appendStringInfoString(chart, glyph_of(bar->columns[i], levels));
	appendStringInfo(chart, "| %4s\n", load_percentage(bar->overall));
}

/* A rule with a mark under the column in which each tick falls, and a line of labels that start there. */
static void
append_axis(StringInfo chart, const Picture *picture)
{
	int margin = picture->instance_width + picture->dimension_width + 3;
	char *rule = memset(palloc0(picture->column_count + 1), '-', picture->column_count);
	List *ticks = picture_ticks(picture, picture->column_count);
	StringInfoData labels;

	initStringInfo(&labels);
	foreach_ptr (const Tick, tick, ticks)
	{
		int column = Min((int) (tick->position * picture->column_count + 1e-9), picture->column_count - 1);

		if (labels.len > 0 && column <= labels.len)
			continue;
		rule[column] = '+';
		appendStringInfoSpaces(&labels, column - labels.len);
		appendStringInfoString(&labels, tick->label.text);
	}
	appendStringInfo(chart, "%*s%s\n", margin, "", rule);
	if (labels.len > 0)
		appendStringInfo(chart, "%*s%s\n", margin, "", labels.data);
}

static void
append_legend(StringInfo chart, const char *const *levels)
{
	appendStringInfoString(chart, IDLE " idle  ");
	for (int i = 0; i < LEVELS; i++)
		appendStringInfoString(chart, levels[i]);
	appendStringInfoString(chart, " eighths used  " MAINTENANCE " maintenance  " EXCEEDED " over capacity\n");
}

static int
width_argument(FunctionCallInfo fcinfo, int position)
{
	int width = count_argument(ARG(position), "width");

	if (width > MAX_CHART_WIDTH)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a chart cannot be more than %d columns wide", MAX_CHART_WIDTH),
				errhint("Give a smaller width, or get the figures from resched.utilization()."));
	return width > 0 ? width : DEFAULT_CHART_WIDTH;
}

/* In the database's encoding. */
static char *
draw(FunctionCallInfo fcinfo)
{
	Picture picture = picture_from_arguments(fcinfo, width_argument(fcinfo, 4));
	const char *const *levels = levels_for_encoding();
	StringInfoData chart;
	ListCell *cell;

	initStringInfo(&chart);
	appendStringInfo(&chart, "%s\n", picture.title);
	foreach (cell, picture.bars)
	{
		CHECK_FOR_INTERRUPTS();
		append_bar(&chart, &picture, lfirst(cell), levels);
	}
	append_axis(&chart, &picture);
	append_legend(&chart, levels);
	return pg_any_to_server(chart.data, chart.len, PG_UTF8);
}

/* (during, dimension, cluster, instance, width) */
Datum
resched_chart(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	char *line;
	char *end;

	if (SRF_IS_FIRSTCALL())
	{
		char *chart = draw(fcinfo);

		call = SRF_FIRSTCALL_INIT();
		call->user_fctx = MemoryContextStrdup(call->multi_call_memory_ctx, chart);
	}
	call = SRF_PERCALL_SETUP();
	line = call->user_fctx;
	end = strchr(line, '\n');
	if (end == NULL)
		SRF_RETURN_DONE(call);
	call->user_fctx = end + 1;
	SRF_RETURN_NEXT(call, PointerGetDatum(cstring_to_text_with_len(line, (int) (end - line))));
}
