use super::*;

fn load(files: &[(&str, &[u8])], limits: Limits) -> Result<Chart, Error> {
    Chart::from_files(
        files.iter().map(|(path, content)| (path.to_string(), content.to_vec())).collect(),
        limits,
    )
}

fn chart(name: &str, version: &str, more: &str) -> Chart {
    let chart_file = format!("name: {name}\nversion: {version}\n{more}");
    load(&[("Chart.yaml", chart_file.as_bytes())], Limits::default()).unwrap()
}

fn packaged(chart: &Chart) -> Vec<u8> {
    let mut package = Vec::new();
    chart.package(&mut package).unwrap();
    package
}

fn paths(chart: &Chart) -> Vec<String> {
    let mut paths = Vec::new();
    weir_artifact::read_files(&packaged(chart)[..], Default::default(), |file| {
        paths.push(file.path);
        Ok(())
    })
    .unwrap();
    paths
}

#[test]
fn a_package_is_reproducible_and_has_its_subcharts_unpacked() {
    let files: [(&str, &[u8]); 6] = [
        ("Chart.yaml", b"name: app\nversion: 1.0.0\nappVersion: '1.10'\n"),
        ("templates/a.yaml", b"a"),
        ("charts/db-1.0.0.tgz", &packaged(&chart("db", "1.0.0", ""))),
        ("charts/db-2.0.0.tgz", &packaged(&chart("db", "2.0.0", ""))),
        ("charts/.gitkeep", b""),
        ("charts/_old/Chart.yaml", b"["),
    ];
    let mut app = load(&files, Limits::default()).unwrap();
    app.set_version("1.0.0+7");
    let expected = [
        "app/Chart.yaml",
        "app/templates/a.yaml",
        "app/charts/db/Chart.yaml",
        "app/charts/db-2.0.0/Chart.yaml",
    ];
    assert_eq!(paths(&app), expected);
    let again = Chart::from_package(&packaged(&app), Limits::default()).unwrap();
    assert_eq!(
        (again.metadata.version.as_str(), &again.fields["appVersion"]),
        ("1.0.0+7", &"1.10".into())
    );
    assert_eq!(packaged(&again), packaged(&app));
}

#[test]
fn the_lock_file_decides_what_is_missing() {
    let files: [(&str, &[u8]); 3] = [
        (
            "Chart.yaml",
            b"name: app\nversion: 1.0.0\ndependencies: [{name: db, version: ^1}, {name: ui}]",
        ),
        ("Chart.lock", b"dependencies: [{name: db, version: 1.2.0}, {name: ui, version: 3.0.0}]"),
        ("charts/ui/Chart.yaml", b"name: ui\nversion: 3.0.0"),
    ];
    let missing = load(&files, Limits::default()).unwrap().missing_dependencies();
    assert_eq!(
        missing.iter().map(|d| (&*d.name, &*d.version)).collect::<Vec<_>>(),
        [("db", "1.2.0")]
    );
}

#[test]
fn a_subchart_is_renamed_only_where_helm_could_not_apply_its_alias() {
    for (dependencies, expected) in [
        ("[{name: db, version: ^1, alias: a}, {name: db, version: ^1, alias: b}]", &["db"][..]),
        ("[{name: db, version: ^1, alias: a}, {name: db, version: 1.0.0, alias: b}]", &["a", "b"]),
        ("[{name: db, alias: a}]", &["a"]),
    ] {
        let mut app = chart("app", "1.0.0", &format!("dependencies: {dependencies}"));
        for dependency in app.missing_dependencies() {
            app.add_dependency(&dependency, chart("db", "1.0.0", ""), Limits::default()).unwrap();
        }
        assert_eq!(
            app.subcharts.iter().map(|subchart| &subchart.metadata.name).collect::<Vec<_>>(),
            expected
        );
        assert_eq!(app.missing_dependencies(), []);
    }
}

#[test]
fn nested_packages_share_one_limit() {
    let own: (&str, &[u8]) = ("Chart.yaml", b"name: a\nversion: 1.0.0");
    let limits = Limits { total_bytes: 10_000, ..Limits::default() };
    let heavy = packaged(&load(&[own, ("zeros", &[0; 6000])], limits).unwrap());
    assert!(load(&[own, ("charts/a.tgz", &heavy)], limits).is_ok());
    let message = load(&[own, ("charts/a.tgz", &heavy), ("charts/b.tgz", &heavy)], limits)
        .unwrap_err()
        .to_string();
    assert_eq!(
        message,
        "charts/b.tgz: the chart is beyond the limit of 10000 bytes or 50000 files"
    );
    assert!(matches!(
        Chart::inspect(&heavy, Limits { package_bytes: 10, ..limits }),
        Err(Error::Limit(_))
    ));
    assert!(matches!(Chart::inspect(b"<html>", limits), Err(Error::Archive(_))));
}

#[test]
fn what_added_dependencies_expand_to_shares_one_limit() {
    let limits = Limits { total_bytes: 100_000, ..Limits::default() };
    let copies = format!("home: &a {}\nkeywords: [{}]", "x".repeat(10_000), ["*a"; 5].join(","));
    let mut app = chart("app", "1.0.0", "dependencies: [{name: a}, {name: b}]");
    let missing = app.missing_dependencies();
    let mut add = |dependency: &Dependency| {
        app.add_dependency(dependency, chart(&dependency.name, "1.0.0", &copies), limits)
    };
    add(&missing[0]).unwrap();
    assert!(matches!(add(&missing[1]), Err(Error::Limit(_))));
}

#[test]
fn every_document_of_the_default_values_counts() {
    let files: [(&str, &[u8]); 2] =
        [("Chart.yaml", b"name: a\nversion: 1.0.0"), ("values.yaml", b"a: 1\n---\nb: 2\n")];
    let values = load(&files, Limits::default()).unwrap().values_file("./values.yaml").unwrap();
    assert_eq!(values.unwrap(), b"a: 1\nb: 2\n");
}

#[test]
fn a_packaged_file_that_is_parsed_has_a_size_limit() {
    let limits = Limits { file_bytes: 100, ..Limits::default() };
    let own: (&str, &[u8]) = ("Chart.yaml", b"name: a\nversion: 1.0.0");
    let large = format!("name: a\nversion: 1.0.0\ndescription: {}", "x".repeat(100));
    let with =
        |path: &str| packaged(&load(&[own, (path, large.as_bytes())], Limits::default()).unwrap());
    let refusal = |path: &str| format!("{path}: the file is larger than the limit of 100 bytes");
    for path in ["Chart.yaml", "values.yaml", "Chart.lock", "charts/b/Chart.yaml"] {
        let message = Chart::from_package(&with(path), limits).unwrap_err().to_string();
        assert!(message.ends_with(&refusal(path.rsplit('/').next().unwrap())), "{message}");
    }
    let error = Chart::inspect(&with("Chart.yaml"), limits).unwrap_err();
    assert_eq!(error.to_string(), refusal("Chart.yaml"));
    let chart = Chart::from_package(&with("prod.yaml"), limits).unwrap();
    assert_eq!(chart.values_file("prod.yaml").unwrap_err().to_string(), refusal("prod.yaml"));
}
