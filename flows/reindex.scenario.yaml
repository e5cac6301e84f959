# The flow `reindex` of s.yaml: once an hour, one execution for each of six sites. It is answer.scenario.yaml's background.
flow: {path: s.yaml, name: reindex}
input:
  articles: [{pages: 4}, {pages: 9}, {pages: 2}, {pages: 12}, {pages: 6}, {pages: 3}, {pages: 8}, {pages: 5},
             {pages: 10}, {pages: 7}, {pages: 4}, {pages: 11}, {pages: 6}, {pages: 9}, {pages: 3}, {pages: 8},
             {pages: 7}, {pages: 12}, {pages: 5}, {pages: 10}, {pages: 9}, {pages: 2}, {pages: 11}, {pages: 6},
             {pages: 8}, {pages: 4}, {pages: 10}, {pages: 7}, {pages: 12}, {pages: 5}, {pages: 9}, {pages: 6}]
activities:
  EmbedArticle: {duration: {lognormal: {median: 1.5s, p99: 2s}}, scale: $Input.pages}
  Summarise: {duration: {lognormal: {median: 2s, p99: 5s}}, rate_limit: model}
rate_limits:
  model: {calls: 300, per: 1min, error: HTTP.429}
arrivals: {bursts: {size: 6, start: 30min, every: 1h}}
