//! The steps of a render. After the build, each object takes them all before the next is looked at,
//! so that only one at a time need be a JSON tree.

use weir_kustomize::{Options, Output, Recorder, Tree};

use crate::decrypt::Decrypting;
use crate::finish::{self, Checksum, Identities};
use crate::inputs::{Inputs, Used};
use crate::root::Root;
use crate::substitute::Substitution;
use crate::{Error, Object, Origin, Rendered, Request, error};

/// Fails with the problems of the spec, or else with those of all objects in the earliest step that has any.
pub(crate) fn run<T>(
    request: &Request<'_>,
    mut keep: impl FnMut(Object) -> T,
) -> Result<Rendered<T>, Error> {
    let recorder = Recorder::new(request.tree);
    let root = Root::new(&recorder, request.spec)?;
    let tree = Decrypting::new(&recorder, request.decryption.map(|given| given.decryptor));
    let masked = |problems| Error::Build(error::masked(problems, &tree.plaintexts()));
    let unbuilt = |error| masked(vec![root.explain(&error)]);
    let output = build(&tree, &root, request).map_err(unbuilt)?;

    let variables = request.variables.for_spec(request.spec);
    let substitution = variables.as_ref().map(|it| Substitution::new(it, request.strict));
    let mut substitution = substitution.transpose().map_err(masked)?;
    let (mut checksum, mut identities) = (Checksum::default(), Identities::default());
    let (mut undecrypted, mut unsubstituted, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
    let mut objects = Vec::with_capacity(output.objects.len());
    for built in output.objects {
        let (value, origin) = (built.to_json().map_err(unbuilt)?, Origin::from(&built.location));
        let mut object = Object { value, origin, decrypted: false };
        undecrypted.extend(tree.decrypt(&mut object).err());
        if let Some(substitution) = substitution.as_mut().filter(|_| undecrypted.is_empty()) {
            unsubstituted
                .extend(substitution.apply(&mut object, |text| tree.has_plaintext(text)).err());
        }
        checksum.add(&object);
        if !finish::is_kustomization_file(&object) {
            repeated.extend(identities.claim(&object).err());
            let owner = (request.namespace, request.name);
            finish::label(&mut object, request.spec.common_metadata.as_ref(), owner);
            objects.push(keep(object));
        }
    }
    error::none(undecrypted).and(error::none(unsubstituted)).map_err(masked)?;
    let substituted = substitution.map(Substitution::finish).unwrap_or_default();
    let secrets = [tree.plaintexts(), substituted.secrets];
    error::none(secrets.iter().fold(repeated, error::masked)).map_err(Error::Build)?;

    let (keys, remote) = (tree.has_used_keys(), output.used_remote);
    let used = Used { reads: recorder.into_reads(), variables: substituted.used, keys, remote };
    let inputs = Inputs::new(request, variables.as_ref(), used);
    Ok(Rendered { objects, digest: checksum.finish(), inputs, secrets })
}

fn build(
    tree: &dyn Tree,
    root: &Root,
    request: &Request<'_>,
) -> Result<Output, weir_kustomize::Error> {
    let mut options = Options::default();
    options.root = Some(root.document());
    options.limits = request.limits;
    options.remote = request.remote.cloned();
    weir_kustomize::build(tree, &root.directory, &options)
}
