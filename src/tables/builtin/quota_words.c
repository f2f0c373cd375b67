/*
 * quota_words.c
 *	  Saying which quota is in the way, and whose it is.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/timestamp.h"

#include "tables/builtin/gauges.h"

static const char *
interval_in_words(const Interval *interval)
{
	return DatumGetCString(DirectFunctionCall1(interval_out, PointerGetDatum(interval)));
}

static const char *
scope_in_words(const Quota *quota)
{
	StringInfoData words;

	initStringInfo(&words);
	for (int i = 0; i < quota->models.count; i++)
		appendStringInfo(&words, "%s\"%s\"", i == 0 ? " on cards of model " : " or ", quota->models.names[i]);
	return words.data;
}

char *
gauge_in_words(const Gauge *gauge)
{
	return psprintf("%s%s", gauge->name, scope_in_words(gauge->quota));
}

char *
breach_in_words(const Gauge *gauge)
{
	static const char *const breaches[RULE_GAUGES] = {"is longer", "starts later", "is held for longer"};

	if (gauge->kind == GAUGE_AMOUNT)
		return NULL;
	if (gauge->kind == GAUGE_ANYTHING)
		return psprintf("the quota allows nothing%s", scope_in_words(gauge->quota));
	return psprintf("%s is %s, and a booking %s",
					gauge_in_words(gauge),
					interval_in_words(gauge->quota->rules[gauge->kind]),
					breaches[gauge->kind]);
}

char *
source_in_words(const Bound *bound)
{
	const char *owner = TextDatumGetCString(bound->quota->owner);

	if (text_is(bound->quota->owner, DEFAULT_OWNER))
		return pstrdup(bound->quota->per_child ? "the default for each child" : "the default");
	return bound->quota->per_child ? psprintf("what \"%s\" allows each of its children", owner) : NULL;
}
