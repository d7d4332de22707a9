//! The English for headings in Chinese, which many users of vLLM and SGLang write.

/// A term stands before any shorter one that it starts with.
const TERMS: [(&str, &str); 20] = [
    (
        "并发请求数 最大并发数 最大并发 并发数 并发度 并发量 并发",
        "concurrency",
    ),
    ("成功请求数 成功数", "completed"),
    ("失败请求数 失败数", "failed"),
    ("请求速率", "request rate"),
    ("请求数", "requests"),
    ("请求", "request"),
    ("输入", "input"),
    ("输出 生成", "output"),
    ("长度", "length"),
    ("总", "total"),
    ("吞吐量 吞吐率 吞吐", "throughput"),
    ("端到端", "e2e"),
    ("首字 首token", "first token"),
    ("延迟 时延 延时", "latency"),
    ("平均值 平均 均值", "mean"),
    ("中位数 中位", "median"),
    ("毫秒", "ms"),
    ("秒", "s"),
    ("模型名称 模型", "model"),
    ("推理引擎版本 版本", "version"),
];

fn is_chinese(letter: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&letter)
}

/// `None` unless every Chinese word is known, since an unknown one may make it another quantity.
pub(super) fn translated(heading: &str) -> Option<String> {
    heading.contains(is_chinese).then_some(())?;
    let heading = heading.to_lowercase().replace("首 ", "首");
    let (mut english, mut rest) = (String::new(), heading.as_str());
    while let Some(at) = rest.find(is_chinese) {
        let (after, word) = TERMS.iter().find_map(|(terms, word)| {
            let after = (terms.split(' ')).find_map(|term| rest[at..].strip_prefix(term))?;
            Some((after, word))
        })?;
        english += &format!("{} {word} ", &rest[..at]);
        rest = after;
    }
    Some(english + rest)
}
