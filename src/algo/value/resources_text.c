/*
 * resources_text.c
 *	  Reading and writing the text form of resources.
 */
#include "algo/value/pins.h"
#include "algo/value/resources_text.h"

typedef struct Parser
{
	Slice rest;
	Slice dimension;
	TextError *error;
} Parser;

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_letter(char c)
{
	return dimension_fold(c) >= 'a' && dimension_fold(c) <= 'z';
}

static bool
is_name_character(char c)
{
	return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '.' || c == '/';
}

static bool
is_equals(char c)
{
	return c == '=' || c == ':';
}

/* The first byte, or 0 at the end. */
static char
first(Slice text)
{
	return text.length > 0 ? text.start[0] : '\0';
}

static Slice
after(Slice text, size_t length)
{
	return (Slice){text.start + length, text.length - length};
}

static Slice
leading(Slice text, bool (*belongs)(char))
{
	size_t length = 0;

	while (length < text.length && belongs(text.start[length]))
		length++;
	return (Slice){text.start, length};
}

static size_t
space_length(Slice text)
{
	static const char *const pasted[] = {
		"\xC2\xA0",		/* no-break space */
		"\xE2\x80\x82", /* en space */
		"\xE2\x80\x83", /* em space */
		"\xE2\x80\x87", /* figure space */
		"\xE2\x80\x89", /* thin space */
		"\xE2\x80\x8B", /* zero-width space */
		"\xE2\x80\x8E", /* left-to-right mark */
		"\xE2\x80\xAF", /* narrow no-break space */
		"\xE2\x81\xA0", /* word joiner */
		"\xE3\x80\x80", /* ideographic space */
		"\xEF\xBB\xBF", /* byte-order mark */
	};
	unsigned char c = (unsigned char) first(text);

	if (c < 0x80)
		return c == ' ' || (c >= '\t' && c <= '\r') ? 1 : 0;
	for (size_t i = 0; i < sizeof(pasted) / sizeof(pasted[0]); i++)
		if (text.length >= strlen(pasted[i]) && memcmp(text.start, pasted[i], strlen(pasted[i])) == 0)
			return strlen(pasted[i]);
	return 0;
}

static Slice
skip_space(Slice text)
{
	for (size_t length = space_length(text); length > 0; length = space_length(text))
		text = after(text, length);
	return text;
}

Slice
slice_trim(Slice text)
{
	Slice trimmed = {skip_space(text).start, 0};

	for (Slice rest = skip_space(text); rest.length > 0; rest = skip_space(after(rest, 1)))
		trimmed.length = (size_t) (rest.start - trimmed.start) + 1;
	return trimmed;
}

/* Does a name and its "=" come next? */
static bool
starts_entry(Slice text)
{
	Slice word = leading(text, is_name_character);

	return first(text) == '"' || (word.length > 0 && is_equals(first(skip_space(after(text, word.length)))));
}

static bool
fail(Parser *parser, TextFault fault, Slice found)
{
	*parser->error = (TextError){.fault = fault, .found = found, .dimension = parser->dimension};
	return false;
}

static bool
fail_amount(Parser *parser, AmountStatus status, Slice found)
{
	fail(parser, TEXT_BAD_AMOUNT, found);
	parser->error->amount = status;
	return false;
}

static bool
read_quoted_name(Parser *parser, const Allocator *alloc)
{
	Slice rest = after(parser->rest, 1);
	char name[RESOURCES_MAX_NAME];
	size_t length = 0;

	for (;; rest = after(rest, 1))
	{
		if (rest.length == 0)
			return fail(parser, TEXT_UNCLOSED_QUOTE, parser->rest);
		if (first(rest) == '"')
		{
			rest = after(rest, 1);
			if (first(rest) != '"')
				break;
		}
		if (length == sizeof(name))
			return fail(parser, TEXT_LONG_NAME, after(parser->rest, 1));
		name[length++] = first(rest);
	}
	parser->dimension = (Slice){memcpy(allocate(alloc, length + 1, 1), name, length), length};
	parser->rest = rest;
	return true;
}

static bool
read_plain_name(Parser *parser)
{
	Slice name = leading(parser->rest, is_name_character);
	Slice rest = after(parser->rest, name.length);

	if (rest.length > 0 && space_length(rest) == 0 && !is_equals(first(rest)) && first(rest) != ',')
		return fail(parser, TEXT_NEEDS_QUOTES, rest);
	if (name.length == 0)
		return fail(parser, TEXT_EXPECTED_NAME, rest);
	parser->dimension = name;
	parser->rest = rest;
	return true;
}

static bool
read_equals(Parser *parser)
{
	Slice rest = skip_space(parser->rest);

	if (!is_equals(first(rest)))
		return fail(parser, TEXT_EXPECTED_EQUALS, rest);
	parser->rest = skip_space(after(rest, 1));
	return true;
}

/* Is the number before this text continued in it, as in 1,5 or 1'000 or 1 000? */
static bool
continues_number(Slice rest)
{
	Slice next = skip_space(rest);

	if (first(rest) == ',' || first(rest) == '\'' || first(rest) == '_')
		return is_digit(first(after(rest, 1)));
	return is_digit(first(next)) && !starts_entry(next);
}

static bool
read_amount(Parser *parser, Amount *amount)
{
	Slice text = parser->rest;
	size_t length = amount_number_length(text.start, text.length);
	Slice rest = after(text, length);
	Slice next = skip_space(rest);
	Slice unit;
	AmountStatus status;

	if (length == 0)
		return fail_amount(parser, AMOUNT_NOT_A_NUMBER, text);
	if (continues_number(rest))
		return fail(parser, TEXT_SPLIT_NUMBER, text);

	/* A word that stands apart is the unit, unless it is the next entry's name. */
	unit = leading(is_letter(first(next)) && !starts_entry(next) ? next : rest, is_name_character);
	parser->rest = after(text, (size_t) (unit.start - text.start) + unit.length);
	text.length -= parser->rest.length;
	if (unit.length > 0 && !is_letter(first(unit)))
		return fail_amount(parser, AMOUNT_NOT_A_NUMBER, text);
	status = amount_parse_parts(text.start, length, unit.start, unit.length, amount);
	return status == AMOUNT_OK || fail_amount(parser, status, status == AMOUNT_UNKNOWN_UNIT ? unit : text);
}

static bool
add_entry(Parser *parser, ResourcesBuilder *builder, Amount amount)
{
	Slice name = parser->dimension;

	if (name.length == 0)
		return fail(parser, TEXT_EMPTY_NAME, name);
	if (name.length > RESOURCES_MAX_NAME)
		return fail(parser, TEXT_LONG_NAME, name);
	if (builder->count == RESOURCES_MAX_DIMENSIONS)
		return fail(parser, TEXT_TOO_MANY, name);
	builder->alloc->check_cancel();
	resources_add(builder, name.start, (int) name.length, amount);
	return true;
}

static bool
read_entry(Parser *parser, ResourcesBuilder *builder)
{
	Amount amount;

	parser->dimension.length = 0;
	if (first(parser->rest) == '"' ? !read_quoted_name(parser, builder->alloc) : !read_plain_name(parser))
		return false;
	return read_equals(parser) && read_amount(parser, &amount) && add_entry(parser, builder, amount);
}

static bool
read_entries(Parser *parser, ResourcesBuilder *builder)
{
	while (read_entry(parser, builder))
	{
		Slice next = skip_space(parser->rest);

		if (next.length == 0)
			return true;
		if (first(next) == ',')
			next = skip_space(after(next, 1));
		else if (next.length == parser->rest.length)
			return fail(parser, TEXT_EXPECTED_SEPARATOR, next);
		parser->rest = next;
	}
	return false;
}

bool
resources_parse_entry(ResourcesBuilder *builder, Slice name, Slice text, TextError *error)
{
	Parser parser = {.rest = skip_space(text), .dimension = name, .error = error};
	Amount amount;

	if (!read_amount(&parser, &amount))
		return false;
	if (skip_space(parser.rest).length > 0)
		return fail_amount(&parser, AMOUNT_NOT_A_NUMBER, text);
	return add_entry(&parser, builder, amount);
}

bool
resources_parse_end(ResourcesBuilder *builder, Resources *resources, TextError *error)
{
	const Quantity *duplicate = resources_find_duplicate(builder);

	if (duplicate != NULL)
	{
		Slice name = {duplicate->name, (size_t) duplicate->length};

		*error = (TextError){.fault = TEXT_DUPLICATE, .found = name, .dimension = name};
		return false;
	}
	*resources = resources_finish(builder);
	return true;
}

bool
resources_parse(const Allocator *alloc, Slice text, Resources *resources, TextError *error)
{
	Parser parser = {.rest = skip_space(text), .dimension = {text.start, 0}, .error = error};
	ResourcesBuilder builder = {.alloc = alloc};
	bool ok = true;

	if (amount_number_length(parser.rest.start, parser.rest.length) > 0 && !starts_entry(parser.rest))
		ok = resources_parse_entry(&builder, (Slice){DEFAULT_DIMENSION, strlen(DEFAULT_DIMENSION)}, parser.rest, error);
	else if (parser.rest.length > 0)
		ok = read_entries(&parser, &builder);
	return ok && resources_parse_end(&builder, resources, error);
}

static char *
write_name(char *out, const Quantity *quantity)
{
	Slice name = {quantity->name, (size_t) quantity->length};
	bool quoted = leading(name, is_name_character).length < name.length;

	if (quoted)
		*out++ = '"';
	for (size_t i = 0; i < name.length; i++)
	{
		if (name.start[i] == '"')
			*out++ = '"';
		*out++ = name.start[i];
	}
	if (quoted)
		*out++ = '"';
	return out;
}

char *
resources_format(const Allocator *alloc, Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;
	size_t size = 1;
	char *text;
	char *out;

	while (resources_next(&reader, &quantity))
		size += strlen(", \"\"=") + 2 * (size_t) quantity.length + AMOUNT_TEXT_SIZE;
	out = text = allocate(alloc, size, 1);

	reader = resources_reader(resources);
	while (resources_next(&reader, &quantity))
	{
		if (out > text)
		{
			*out++ = ',';
			*out++ = ' ';
		}
		out = write_name(out, &quantity);
		*out++ = '=';
		if (name_counts_bytes(quantity.name, quantity.length))
			out += amount_format_bytes(quantity.amount, out);
		else
			out += amount_format(quantity.amount, out);
	}
	*out = '\0';
	return text;
}
