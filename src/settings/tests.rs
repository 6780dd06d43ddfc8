use super::*;

fn parse(file: &str, variables: &[(&str, &str)]) -> Result<Settings> {
    Settings::parse(file, variables.iter().map(|(name, value)| (name.to_string(), value.to_string())))
}

#[test]
fn variables_override_the_file_and_take_the_type_of_their_setting() {
    let file = "pool = 'a'\n[holds]\nduration = '30d'\n[kafka.properties]\nsasl.password = 'old'\n'linger.ms' = 5";
    let variables = [
        ("STOCKD_POOL", "007"),
        ("STOCKD_TOPICS__MIXED", "one, two"),
        ("STOCKD_TOPICS__PAID", "[]"),
        ("STOCKD_TOPICS__PARTITIONS", "3"),
        ("STOCKD_FALLBACK__AFTER", "never"),
        ("STOCKD_KAFKA__PROPERTIES__SASL_PASSWORD", "0123"),
        ("STOCKD_SERVICE_PORT", "not a setting"),
    ];
    let settings = parse(file, &variables).unwrap();
    assert_eq!(settings.pool, "007");
    assert_eq!(settings.topics.orders().collect::<Vec<_>>(), ["order-created", "one", "two", "order-cancelled"]);
    assert_eq!(settings.topics.partitions, 3);
    assert_eq!((settings.holds.duration, settings.fallback.after), (MAX_HOLD, None));
    assert_eq!(settings.kafka.properties["sasl.password"].expose(), "0123");
    assert_eq!(settings.kafka.properties["linger.ms"].expose(), "5");
}

#[test]
fn a_secret_is_read_from_its_file_without_the_white_space_at_its_end_and_is_escaped_in_a_login() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let reference = format!("{{file:{}}}", file.path().display());
    for (content, written, want) in [
        (" p@ ss/ \n\t\n", "FILE", " p@ ss/"),
        ("pass \n", "FILE ", "pass "),
        ("\u{feff}pass\r\n", "FILE", "pass"),
        ("-----BEGIN\nkey\n-----END\n", "FILE", "-----BEGIN\nkey\n-----END"),
        ("{file:/none}", "FILE", "{file:/none}"),
        ("mysql://shop:p%40ss@db/shop\n", "FILE", "mysql://shop:p%40ss@db/shop"),
        ("p@s%/\n", "mysql://FILE:FILE@db/shop", "mysql://p%40s%25%2F:p%40s%25%2F@db/shop"),
        ("db:3306\n", "mysql://shop:pass@FILE/shop", "mysql://shop:pass@db:3306/shop"),
    ] {
        std::fs::write(&file, content).unwrap();
        let written = written.replace("FILE", &reference);
        let variables = ["STOCKD_MYSQL__URL", "STOCKD_KAFKA__PROPERTIES__SASL_PASSWORD"].map(|name| (name, &*written));
        // A file that is overridden need not exist.
        let Settings { mysql, kafka, .. } =
            parse("kafka.properties.sasl.password = '{file:/none}'", &variables).unwrap();
        assert_eq!([mysql.url.expose(), kafka.properties["sasl.password"].expose()], [want; 2]);
    }
}

#[test]
fn a_wrong_setting_is_named_in_one_line_without_its_password() {
    for (file, want) in [
        ("[holds]\ndurration = '1s'", "unknown key `durration`"),
        ("[holds]\nduration = 15", "holds.duration: 15 is not a duration"),
        ("[holds]\ngrace = '-5s'", "holds.grace"),
        ("[holds]\nduration = '31d'", "from 1s to 30d"),
        ("redis = 'redis://:9876543@host'", "redis is a section"),
        ("[mysql]\nurl = mysql://u:9876543@host", "line 2"),
        ("[http]\ntoken = 9876543", "http.token: must be text"),
        ("[http]\nstock_token = ''", "http.stock_token is empty"),
        ("[http]\ntoken = '9876543'\ncheckout_token = ' 9876543'", "http.checkout_token is the same as http.token"),
        ("[http]\nlisten = '0.0.0.0:9464'", "set http.token"),
        ("[http]\nallow_unauthenticated = 'yes'", "must be true or false"),
        ("[topics]\npartitions = 2.6", "topics.partitions"),
        ("[topics]\nmixed = ['order-paid']", "given twice"),
        ("[topics]\nlevels = 'stock-results'", "given twice"),
        ("pool = 'a{b}'", "pool must be"),
        ("[mysql]\nurl = 'mysql://9876543:{file:/none}@host'", "mysql.url: cannot read /none: No such file"),
        ("[kafka.properties]\nsasl.password = '{file:/}'", "kafka.properties: sasl.password: cannot read /: "),
        ("[http]\ntoken = '{file:/dev/null}'", "http.token: /dev/null is empty"),
        ("[http]\ntoken = '{file:9876543'", "lacks its closing }"),
        ("[http]\ntoken_file = '/run/token'", "write {file:PATH} in its value"),
    ] {
        let message = parse(file, &[]).unwrap_err().to_string();
        assert!(message.contains(want), "{message}");
        assert!(!message.contains("9876543") && !message.contains('\n'), "{message}");
    }
}
