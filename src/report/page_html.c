/* A report as one page. This writes its data, and web/report.js draws that. */
#include "report/page.h"

#include "base/embedded.h"
#include "output/json.h"
#include "report/chart.h"
#include "report/incidents.h"

#define WIDTH 130
#define TABLE_LINES 100

void page_add_web_file(struct buf *out, const char *name)
{
	const struct embedded *file = embedded_find(embedded_web, name);

	buf_add(out, file->start, (size_t)(file->end - file->start));
}

void page_add_html_head(struct buf *out, const char *title)
{
	buf_printf(out,
		   "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		   "<meta name=\"viewport\" content=\"width=device-width\">\n"
		   "<meta name=\"color-scheme\" content=\"light dark\">\n"
		   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		   "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		   "<title>%s</title>\n<style>\n",
		   title);
}

void page_add_inert(struct buf *out, const char *json)
{
	for (; *json; json++) {
		if (*json == '<')
			buf_add_text(out, "\\u003c");
		else
			buf_add_char(out, *json);
	}
}

static void add_part(struct buf *out, const char *key, struct buf *text)
{
	json_text(out, key, buf_text(text));
	text->length = 0;
}

/* What --json prints, as an array. The tables are on the page as text already. */
static void add_objects(struct page *p, struct buf *out)
{
	CLEANUP(buf_free) struct buf lines = { 0 };
	size_t rows = p->outline.count;

	p->outline.count = 0;
	page_add_json(p, &lines);
	p->outline.count = rows;
	json_key(out, "objects");
	buf_add_char(out, '[');
	for (char *rest = buf_text(&lines), *line; (line = strsep(&rest, "\n")) && *line;) {
		json_item(out);
		buf_add_text(out, line);
	}
	buf_add_char(out, ']');
}

static void add_episode(struct buf *out, struct episode e)
{
	json_item(out);
	buf_printf(out, "[%lld,%lld]", (long long)e.began / 1000, (long long)e.ended / 1000);
}

static void add_finding(struct page *p, struct buf *out, const struct finding *f)
{
	int64_t offset_us = p->reporter->chart->offset_us;
	int64_t began_us = offset_us + p->reporter->since / 1000;
	struct episode interval = { began_us, began_us + p->watched / 1000 };
	strings lines = page_evidence(p, f);

	json_item(out);
	buf_add_text(out, "{\"evidence\":[");
	vec_each(line, &lines) {
		json_item(out);
		buf_add_json(out, *line, strlen(*line));
	}
	buf_add_text(out, "],\"times\":[");
	if (!f->incident)
		add_episode(out, episode_of(f, interval, offset_us));
	for (size_t i = 0; f->incident && i < f->incident->episode_count; i++)
		add_episode(out, f->incident->episodes[i]);
	buf_add_char(out, ']');
	json_text(out, "when", page_times(p, f));
	buf_add_char(out, '}');
}

static void add_data(struct page *p, struct buf *out)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	strings topics = { 0 };

	buf_add_char(out, '{');
	json_text(out, "profile", p->reporter->report->profile ?: "");
	json_text(out, "host", p->reporter->host ?: "");
	page_add_title(p, &text);
	add_part(out, "title", &text);
	page_add_sections(p, &text, TABLE_LINES);
	add_part(out, "tables", &text);
	page_add_foot(p, &text);
	add_part(out, "foot", &text);
	add_objects(p, out);
	json_key(out, "findings");
	buf_add_char(out, '[');
	vec_each(f, &p->verdict.findings) {
		add_finding(p, out, f);
		vec_push(&p->arena, &topics, f->cause.rule->topic->words);
	}
	buf_add_text(out, "],\"timeline\":");
	chart_add_json(out, p->reporter->chart, &topics);
	json_key(out, "flame");
	page_add_flame_data(p, out);
	buf_add_char(out, '}');
}

void page_add_html(struct page *p, struct buf *out)
{
	CLEANUP(buf_free) struct buf data = { 0 };
	const struct reporter *real = p->reporter;
	struct reporter plain = *real;

	plain.style = (struct report_style){ .width = WIDTH, .height = TABLE_LINES };
	p->reporter = &plain;
	add_data(p, &data);
	p->reporter = real;
	page_add_html_head(out, "dwatch report");
	page_add_web_file(out, "flame.css");
	page_add_web_file(out, "report.css");
	buf_add_text(out, "</style>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n"
			  "<script type=\"application/json\" id=\"data\">");
	page_add_inert(out, buf_text(&data));
	buf_add_text(out, "</script>\n<script>\n");
	page_add_web_file(out, "flame.js");
	page_add_web_file(out, "timeline.js");
	page_add_web_file(out, "report.js");
	buf_add_text(out,
		     "drawReport(document.body, "
		     "JSON.parse(document.getElementById(\"data\").textContent));\n</script>\n");
}
