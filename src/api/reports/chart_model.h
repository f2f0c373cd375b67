/*
 * chart_model.h
 *	  What a chart shows, whether it is drawn as text or as SVG.
 *
 * All text here is UTF-8 without control characters, whatever the database's encoding.
 */
#ifndef RESCHED_CHART_MODEL_H
#define RESCHED_CHART_MODEL_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "algo/value/span.h"

typedef struct Label
{
	const char *text;
	int width; /* in a terminal's cells */
} Label;

/* Means over a stretch of time, as shares of the capacity.  Together they come to at most 1. */
typedef struct Load
{
	float used;
	float blocked;
	bool has_capacity;
	bool exceeded;
} Load;

typedef struct Bar
{
	Label instance;
	Label dimension;
	Load overall;
	Load *columns;
} Bar;

typedef struct Tick
{
	double position; /* from 0 to 1 */
	Label label;
} Tick;

typedef struct Picture
{
	Span span;
	const char *title;
	int column_count;
	List *bars;
	int instance_width; /* of the widest label */
	int dimension_width;
} Picture;

/* From the arguments (during, dimension, cluster, instance).  A window of a few microseconds has fewer columns. */
extern Picture picture_from_arguments(FunctionCallInfo fcinfo, int columns);

/* Ticks at round times in the session's zone, on an axis with room for so many characters. */
extern List *picture_ticks(const Picture *picture, int characters);

/* Such as "42%", or "-" without capacity. */
extern char *load_percentage(Load load);

#endif
